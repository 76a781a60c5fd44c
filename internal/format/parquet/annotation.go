package parquet

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

// Some of Parquet's logical types are no type of Arrow's: UUID, JSON, ENUM, INTERVAL,
// GEOMETRY, VARIANT, and whether a time of day is in UTC. They travel in a field's
// metadata, and go back into the footer of the output.
const (
	annotationKey = "volley.parquet"

	// geoKey is GeoParquet's, which says in the footer which columns of bytes are shapes.
	geoKey = "geo"

	extensionKey                 = "ARROW:extension:name"
	uuidExtension, jsonExtension = "arrow.uuid", "arrow.json"
)

// annotation is the part of a schema's element that names its logical type.
type annotation struct {
	Converted thrift.Null[deprecated.ConvertedType] `thrift:"6,optional"`
	Logical   format.LogicalType                    `thrift:"10,optional"`
}

func keepAnnotation(f *table.Field, e *element) {
	if data, err := thrift.Marshal(compact, annotation{e.ConvertedType, e.LogicalType}); err == nil {
		text := base64.StdEncoding.EncodeToString(data)
		f.Metadata = append(f.Metadata, table.KeyValue{Key: annotationKey, Value: text})
	}
}

func nameExtension(f *table.Field, name string) {
	f.Metadata = append(f.Metadata,
		table.KeyValue{Key: extensionKey, Value: name}, table.KeyValue{Key: "ARROW:extension:metadata"})
}

// annotationOf reports false if the field has none, or one that no longer fits its type.
func annotationOf(f *table.Field) (a annotation, ok bool) {
	switch extension := f.Meta(extensionKey); {
	case extension == uuidExtension && f.Kind == table.FixedBinary && f.Width == 16:
		return annotation{Logical: format.LogicalType{Value: &format.UUIDType{}}}, true
	case extension == jsonExtension && f.IsText():
		return annotation{thrift.New(deprecated.Json), format.LogicalType{Value: &format.JsonType{}}}, true
	}
	data, err := base64.StdEncoding.DecodeString(f.Meta(annotationKey))
	if err != nil || decodeThrift(bytes.NewReader(data), len(data), &a) != nil {
		return a, false
	}
	e := element{SchemaElement: format.SchemaElement{ConvertedType: a.Converted, LogicalType: a.Logical}}
	switch logical := e.logicalType().(type) {
	case *format.TimeType:
		return a, f.Kind == table.Time && f.Unit == unitOf(logical.Unit)
	case *format.EnumType:
		return a, f.IsText()
	case *format.VariantType:
		return a, f.Kind == table.Struct
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		return a, f.Kind == table.Binary
	}
	return a, e.isConverted(deprecated.Interval) && f.Kind == table.FixedBinary && f.Width == 12
}

func hasAnnotation(f *table.Field) bool {
	_, ok := annotationOf(f)
	return ok || slices.ContainsFunc(f.Children, hasAnnotation)
}

// annotate rewrites the schema at the start of a footer that the Arrow library has encoded.
func annotate(encoded []byte, fields []*table.Field) ([]byte, error) {
	if !slices.ContainsFunc(fields, hasAnnotation) {
		return encoded, nil
	}
	in := compact.NewReaderFromBytes(encoded)
	// The version comes first, and then the head of the schema's field.
	_, _ = in.ReadField()
	_, _ = in.ReadInt32()
	_, _ = in.ReadField()
	start := in.BytesRead()
	var elements []format.SchemaElement
	if err := thrift.NewDecoder(in).Decode(&elements); err != nil {
		return nil, err
	}
	annotateAll(elements[1:], fields)
	rewritten, err := thrift.Marshal(compact, elements)
	return slices.Concat(encoded[:start], rewritten, encoded[in.BytesRead():]), err
}

// annotateAll returns the elements that follow those of the fields.
func annotateAll(elements []format.SchemaElement, fields []*table.Field) []format.SchemaElement {
	for _, f := range fields {
		if a, ok := annotationOf(f); ok {
			elements[0].ConvertedType = a.Converted
			elements[0].LogicalType = a.Logical
		}
		elements = elements[1:]
		if f.IsList() {
			// Its item lies in a group that is repeated.
			elements = elements[1:]
		}
		elements = annotateAll(elements, f.Children)
	}
	return elements
}

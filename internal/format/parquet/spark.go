package parquet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// Spark takes its types from a schema of its own in the footer, if there is one. Only
// that tells a vector from a struct, or an interval from an integer.
const (
	sparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata"
	// sparkFieldKey carries such a column's part of that schema in its metadata.
	sparkFieldKey = "volley.spark"
)

var onlySparkKnows = regexp.MustCompile(`"(udt|variant|interval [a-z ]+)"|"metadata":\{"`)

func keepSparkTypes(columns []*node, encoded string) {
	var schema struct{ Fields []json.RawMessage }
	if json.Unmarshal([]byte(encoded), &schema) != nil || len(schema.Fields) != len(columns) {
		return
	}
	for i, field := range schema.Fields {
		if f := columns[i].field; onlySparkKnows.Match(field) && f.Meta(sparkFieldKey) == "" {
			f.Metadata = append(f.Metadata, table.KeyValue{Key: sparkFieldKey, Value: string(field)})
		}
	}
}

// sparkSchema is "" if no column needs it, or if Spark lacks the type of one.
func sparkSchema(fields []*table.Field) string {
	if !slices.ContainsFunc(fields, func(f *table.Field) bool { return f.Meta(sparkFieldKey) != "" }) {
		return ""
	}
	schema, ok := sparkStruct(fields)
	data, err := json.Marshal(schema)
	if !ok || err != nil {
		return ""
	}
	return string(data)
}

type object = map[string]any

func sparkStruct(fields []*table.Field) (object, bool) {
	var members []object
	for _, f := range fields {
		var member object
		if json.Unmarshal([]byte(f.Meta(sparkFieldKey)), &member) != nil || member == nil {
			kind, ok := sparkType(f)
			if !ok {
				return nil, false
			}
			member = object{"type": kind, "metadata": object{}}
		}
		member["name"] = f.Name
		member["nullable"] = f.Nullable
		members = append(members, member)
	}
	return object{"type": "struct", "fields": members}, true
}

var sparkNames = map[string]string{
	"bool": "boolean", "int8": "byte", "int16": "short", "int32": "integer", "int64": "long",
	"uint8": "short", "uint16": "integer", "uint32": "long", "uint64": "decimal(20,0)",
	"float32": "float", "float64": "double", "string": "string", "binary": "binary", "date32": "date",
}

func sparkType(f *table.Field) (kind any, ok bool) {
	switch {
	case f.Kind == table.Struct:
		return sparkStruct(f.Children)
	case f.IsList():
		item, ok := sparkType(f.Children[0])
		return object{"type": "array", "elementType": item, "containsNull": f.Children[0].Nullable}, ok
	case f.Kind == table.Map:
		entry := f.Children[0].Children
		key, hasKey := sparkType(entry[0])
		value, hasValue := sparkType(entry[1])
		kind = object{"type": "map", "keyType": key, "valueType": value, "valueContainsNull": entry[1].Nullable}
		return kind, hasKey && hasValue
	case f.Kind == table.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", f.Precision, f.Scale), f.Precision <= maxDigitsIn128Bits
	case f.Kind == table.Timestamp && f.Zone == "":
		return "timestamp_ntz", f.Unit != nanoseconds
	case f.Kind == table.Timestamp:
		return "timestamp", f.Unit != nanoseconds
	}
	kind, ok = sparkNames[f.Type()]
	return kind, ok
}

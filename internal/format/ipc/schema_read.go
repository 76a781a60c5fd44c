package ipc

import (
	"bytes"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// Slots of the tables in Arrow's Schema.fbs.
const (
	schemaEndianness, schemaFields, schemaMetadata = 0, 1, 2

	fieldName, fieldNullable, fieldKind, fieldType = 0, 1, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata  = 4, 5, 6

	encodingID, encodingIndexType, encodingOrdered = 0, 1, 2
)

// maxSchemaText bounds names and metadata, which tables may share without end.
const maxSchemaText = 16 << 20

type schemaReader struct {
	schema *table.Schema
	fields int
	text   table.Budget
}

func readSchema(fields flatTables) *table.Schema {
	r := schemaReader{
		schema: &table.Schema{Dictionaries: map[int][]*table.Field{}},
		text:   table.Budget{Limit: maxSchemaText},
	}
	r.schema.Fields = r.readFields(fields, 0)
	return r.schema
}

func (r *schemaReader) readFields(list flatTables, depth int) []*table.Field {
	r.fields += list.count
	if r.fields > maxFields {
		table.Fail("%w: it has more than %d columns and nested fields", table.ErrTooLarge, maxFields)
	}
	if list.count > 0 && depth >= maxDepth {
		table.Fail("%w: its types nest more than %d deep", table.ErrTooLarge, maxDepth)
	}
	fields := make([]*table.Field, list.count)
	for i := range fields {
		fields[i] = r.readField(list.at(i), depth)
	}
	return fields
}

func (r *schemaReader) readField(t flatTable, depth int) *table.Field {
	name := readText(t, fieldName, &r.text)
	kind := table.Kind(t.int(fieldKind, 1, 0))
	if kind < table.Null || kind >= table.Dictionary {
		table.Fail("column %q has type number %d, which Arrow does not define", name, kind)
	}
	f := table.NewField(name, kind, r.readFields(t.tables(fieldChildren), depth+1)...)
	f.Nullable = t.bool(fieldNullable)
	f.Metadata = readMetadata(t.tables(fieldMetadata), &r.text, "")
	r.readParameters(f, t.child(fieldType))
	checkChildren(f)

	if encoding := t.child(fieldDictionary); encoding.present() {
		return r.encodedField(f, encoding)
	}
	return f
}

func (r *schemaReader) encodedField(values *table.Field, encoding flatTable) *table.Field {
	f := &table.Field{
		Name:         values.Name,
		Nullable:     values.Nullable,
		Metadata:     values.Metadata,
		Kind:         table.Dictionary,
		Width:        4,
		Signed:       true,
		Values:       values,
		Ordered:      encoding.bool(encodingOrdered),
		DictionaryID: encoding.int(encodingID, 8, 0),
	}
	if index := encoding.child(encodingIndexType); index.present() {
		readInteger(f, index)
	}
	sharers := r.schema.Dictionaries[f.DictionaryID]
	if len(sharers) > 0 && sharers[0].Values.Type() != values.Type() {
		table.Fail("columns %q and %q share a dictionary but differ in type", sharers[0].Name, f.Name)
	}
	r.schema.Dictionaries[f.DictionaryID] = append(sharers, f)
	return f
}

func (r *schemaReader) readParameters(f *table.Field, t flatTable) {
	switch f.Kind {
	case table.Int:
		readInteger(f, t)
	case table.Float:
		f.Width = 2 << oneOf(f, t.int(0, 2, 0), 0, 1, 2)
	case table.Decimal:
		f.Precision = t.int(0, 4, 0)
		f.Scale = t.int(1, 4, 0)
		f.Width = oneOf(f, t.int(2, 4, 128), 32, 64, 128, 256) / 8
		wantValid(f, -maxScale <= f.Scale && f.Scale <= maxScale)
	case table.Date:
		f.Unit = oneOf(f, t.int(0, 2, 1), 0, 1)
		f.Width = 4 << f.Unit
	case table.Time:
		f.Unit = oneOf(f, t.int(0, 2, 1), 0, 1, 2, 3)
		f.Width = oneOf(f, t.int(1, 4, 32), 32<<(f.Unit/2)) / 8
	case table.Timestamp:
		f.Unit = oneOf(f, t.int(0, 2, 0), 0, 1, 2, 3)
		f.Zone = readText(t, 1, &r.text)
	case table.Duration:
		f.Unit = oneOf(f, t.int(0, 2, 1), 0, 1, 2, 3)
	case table.Interval:
		f.Unit = oneOf(f, t.int(0, 2, 0), 0, 1, 2)
		f.Width = 4 << f.Unit
	case table.FixedBinary:
		f.Width = t.int(0, 4, 0)
		wantValid(f, f.Width >= 0)
	case table.FixedList:
		f.Size = t.int(0, 4, 0)
		wantValid(f, f.Size >= 0)
	case table.Map:
		f.Ordered = t.bool(0)
	case table.Union:
		f.Dense = oneOf(f, t.int(0, 2, 0), 0, 1) == 1
		readTypeIDs(f, t.vector(1, 4))
	}
}

const maxScale = 128

func readInteger(f *table.Field, t flatTable) {
	f.Width = oneOf(f, t.int(0, 4, 0), 8, 16, 32, 64) / 8
	f.Signed = t.bool(1)
}

func readTypeIDs(f *table.Field, ids []byte) {
	wantValid(f, len(ids) == 0 || len(ids) == 4*len(f.Children))
	for i := range f.Children {
		id := int64(i)
		if len(ids) > 0 {
			id = table.SignedAt(ids, 4, i)
		}
		wantValid(f, 0 <= id && id < 128 && bytes.IndexByte(f.TypeIDs, byte(id)) < 0)
		f.TypeIDs = append(f.TypeIDs, byte(id))
	}
}

func checkChildren(f *table.Field) {
	wantValid(f, f.Kind.TakesChildren(len(f.Children)))
	switch f.Kind {
	case table.Map:
		wantValid(f, f.Children[0].Kind == table.Struct && len(f.Children[0].Children) == 2)
	case table.RunEnd:
		wantValid(f, f.Children[0].Kind == table.Int && f.Children[0].Signed && f.Children[0].Width > 1)
	}
}

func oneOf(f *table.Field, value int, allowed ...int) int {
	wantValid(f, slices.Contains(allowed, value))
	return value
}

func wantValid(f *table.Field, valid bool) {
	if !valid {
		table.Fail("column %q has a damaged %s type", f.Name, f.Kind)
	}
}

// readSchemaMetadata leaves out what pandas writes: it describes columns and an
// index that our output does not have, and differs in each slice of a frame.
func readSchemaMetadata(schema flatTable) []table.KeyValue {
	if schema.int(schemaEndianness, 2, 0) != 0 {
		table.Fail("it is big-endian; write it little-endian")
	}
	return readMetadata(schema.tables(schemaMetadata), &table.Budget{Limit: maxSchemaText}, "pandas")
}

func readMetadata(list flatTables, text *table.Budget, skip string) []table.KeyValue {
	var entries []table.KeyValue
	for i := range list.count {
		text.Spend(32)
		if entry := list.at(i); skip == "" || string(entry.vector(0, 1)) != skip {
			entries = append(entries, table.KeyValue{Key: readText(entry, 0, text), Value: readText(entry, 1, text)})
		}
	}
	return entries
}

func readText(t flatTable, slot int, text *table.Budget) string {
	value := t.vector(slot, 1)
	text.Spend(len(value))
	return string(value)
}

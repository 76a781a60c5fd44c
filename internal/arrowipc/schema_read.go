package arrowipc

import (
	"bytes"
	"slices"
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
	schema *Schema
	fields int
	text   budget
}

func readSchema(fields tables) *Schema {
	r := schemaReader{schema: &Schema{dictionaries: map[int][]*Field{}}, text: budget{limit: maxSchemaText}}
	r.schema.Fields = r.readFields(fields, 0)
	return r.schema
}

func (r *schemaReader) readFields(list tables, depth int) []*Field {
	if r.fields += list.count; r.fields > maxFields {
		fail("%w: it has more than %d columns and nested fields", ErrTooLarge, maxFields)
	}
	if list.count > 0 && depth >= maxDepth {
		fail("%w: its types nest more than %d deep", ErrTooLarge, maxDepth)
	}
	fields := make([]*Field, list.count)
	for i := range fields {
		fields[i] = r.readField(list.at(i), depth)
	}
	return fields
}

func (r *schemaReader) readField(t table, depth int) *Field {
	name := readText(t, fieldName, &r.text)
	kind := Kind(t.int(fieldKind, 1, 0))
	if kind < Null || kind >= Dictionary {
		fail("column %q has type number %d, which Arrow does not define", name, kind)
	}
	f := NewField(name, kind, r.readFields(t.tables(fieldChildren), depth+1)...)
	f.Nullable = t.bool(fieldNullable)
	f.Metadata = readMetadata(t.tables(fieldMetadata), &r.text, "")
	r.readParameters(f, t.child(fieldType))
	checkChildren(f)

	if encoding := t.child(fieldDictionary); encoding.present() {
		return r.encodedField(f, encoding)
	}
	return f
}

func (r *schemaReader) encodedField(values *Field, encoding table) *Field {
	f := &Field{
		Name: values.Name, Nullable: values.Nullable, Metadata: values.Metadata,
		Kind: Dictionary, Width: 4, Signed: true, Values: values,
		ordered: encoding.bool(encodingOrdered), dictionaryID: encoding.int(encodingID, 8, 0),
	}
	if index := encoding.child(encodingIndexType); index.present() {
		readInteger(f, index)
	}
	sharers := r.schema.dictionaries[f.dictionaryID]
	if len(sharers) > 0 && sharers[0].Values.Type() != values.Type() {
		fail("columns %q and %q share a dictionary but differ in type", sharers[0].Name, f.Name)
	}
	r.schema.dictionaries[f.dictionaryID] = append(sharers, f)
	return f
}

func (r *schemaReader) readParameters(f *Field, t table) {
	switch f.Kind {
	case Int:
		readInteger(f, t)
	case Float:
		f.Width = 2 << oneOf(f, t.int(0, 2, 0), 0, 1, 2)
	case Decimal:
		f.precision, f.scale = t.int(0, 4, 0), t.int(1, 4, 0)
		f.Width = oneOf(f, t.int(2, 4, 128), 32, 64, 128, 256) / 8
		wantValid(f, -maxScale <= f.scale && f.scale <= maxScale)
	case Date:
		f.unit = oneOf(f, t.int(0, 2, 1), 0, 1)
		f.Width = 4 << f.unit
	case Time:
		f.unit = oneOf(f, t.int(0, 2, 1), 0, 1, 2, 3)
		f.Width = oneOf(f, t.int(1, 4, 32), 32<<(f.unit/2)) / 8
	case Timestamp:
		f.unit, f.zone = oneOf(f, t.int(0, 2, 0), 0, 1, 2, 3), readText(t, 1, &r.text)
	case Duration:
		f.unit = oneOf(f, t.int(0, 2, 1), 0, 1, 2, 3)
	case Interval:
		f.unit = oneOf(f, t.int(0, 2, 0), 0, 1, 2)
		f.Width = 4 << f.unit
	case FixedBinary:
		f.Width = t.int(0, 4, 0)
		wantValid(f, f.Width >= 0)
	case FixedList:
		f.Size = t.int(0, 4, 0)
		wantValid(f, f.Size >= 0)
	case Map:
		f.ordered = t.bool(0)
	case Union:
		f.dense = oneOf(f, t.int(0, 2, 0), 0, 1) == 1
		readTypeIDs(f, t.vector(1, 4))
	}
}

const maxScale = 128

func readInteger(f *Field, t table) {
	f.Width, f.Signed = oneOf(f, t.int(0, 4, 0), 8, 16, 32, 64)/8, t.bool(1)
}

func readTypeIDs(f *Field, ids []byte) {
	wantValid(f, len(ids) == 0 || len(ids) == 4*len(f.Children))
	for i := range f.Children {
		id := int64(i)
		if len(ids) > 0 {
			id = signedAt(ids, 4, i)
		}
		wantValid(f, 0 <= id && id < 128 && bytes.IndexByte(f.typeIDs, byte(id)) < 0)
		f.typeIDs = append(f.typeIDs, byte(id))
	}
}

func checkChildren(f *Field) {
	want := kinds[f.Kind].children
	wantValid(f, want == anyChildren || want == len(f.Children))
	switch f.Kind {
	case Map:
		wantValid(f, f.Children[0].Kind == Struct && len(f.Children[0].Children) == 2)
	case RunEnd:
		wantValid(f, f.Children[0].Kind == Int && f.Children[0].Signed && f.Children[0].Width > 1)
	}
}

func oneOf(f *Field, value int, allowed ...int) int {
	wantValid(f, slices.Contains(allowed, value))
	return value
}

func wantValid(f *Field, valid bool) {
	if !valid {
		fail("column %q has a damaged %s type", f.Name, kinds[f.Kind].name)
	}
}

// readSchemaMetadata leaves out what pandas writes: it describes columns and an
// index that our output does not have, and differs in each slice of a frame.
func readSchemaMetadata(schema table) []KeyValue {
	if schema.int(schemaEndianness, 2, 0) != 0 {
		fail("it is big-endian; write it little-endian")
	}
	return readMetadata(schema.tables(schemaMetadata), &budget{limit: maxSchemaText}, "pandas")
}

func readMetadata(list tables, text *budget, skip string) []KeyValue {
	var entries []KeyValue
	for i := range list.count {
		text.spend(32)
		if entry := list.at(i); skip == "" || string(entry.vector(0, 1)) != skip {
			entries = append(entries, KeyValue{readText(entry, 0, text), readText(entry, 1, text)})
		}
	}
	return entries
}

func readText(t table, slot int, text *budget) string {
	value := t.vector(slot, 1)
	text.spend(len(value))
	return string(value)
}

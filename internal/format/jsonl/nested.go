package jsonl

import (
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/table"
)

// appendSignature appends bytes that are equal exactly for shapes that give the same fields.
func (s *shape) appendSignature(text []byte) []byte {
	text = append(text, '(', byte(s.kind))
	switch s.kind {
	case listShape, sparseShape:
		text = s.item.appendSignature(text)
	case objectShape:
		for i, field := range s.fields {
			text = strconv.AppendInt(text, int64(len(s.names[i])), 10)
			text = append(append(text, ':'), s.names[i]...)
			text = field.appendSignature(text)
		}
	}
	return append(text, ')')
}

// countColumns includes the nested ones.
func (s *shape) countColumns() int {
	count := 1
	if s.item != nil {
		count += s.item.countColumns()
	}
	for _, field := range s.fields {
		count += field.countColumns()
	}
	return count
}

// countValues is for so many of the shape. It leaves out the plain items of lists, which take
// no more than their text.
func (s *shape) countValues(count int, countInner func() int) int {
	values := count
	if s.item != nil && s.item.countColumns() > 1 {
		inner := countInner()
		values += s.item.countValues(inner, func() int { return inner })
	}
	for _, field := range s.fields {
		values += field.countValues(count, countInner)
	}
	return values
}

// addNames notes all that the key, and those within it, answer to when columns are bound.
func (s *shape) addNames(names map[string]bool, prefix, name string) {
	names[table.FoldName(name)] = true
	names[table.FoldName(prefix+name)] = true
	for i, field := range s.fields {
		field.addNames(names, prefix+name+".", s.names[i])
	}
}

func (s *shape) hasMixedObjects() bool {
	return s.kind == mixedShape && s.hasObjects || slices.ContainsFunc(s.fields, (*shape).hasMixedObjects)
}

// addInnerObjects keeps one row from hiding the features of others. Where a key has an object
// in only some rows, its column is raw JSON, so a struct of those objects is added beside it.
func (r *Reader) addInnerObjects(t *table.Table) error {
	batch := &t.Batches[0]
	var inner []table.Array
	for i := range batch.Columns {
		found, err := r.innerObjects(&batch.Columns[i], "")
		if err != nil {
			return err
		}
		inner = append(inner, found...)
	}
	if len(inner) == 0 {
		return nil
	}
	batch.Columns = slices.Insert(batch.Columns, len(batch.Columns)-1, inner...)
	t.Schema = &table.Schema{Fields: fieldsOf(batch.Columns)}
	return nil
}

func (r *Reader) innerObjects(a *table.Array, prefix string) (inner []table.Array, err error) {
	name := prefix + a.Field.Name
	if a.Field.Is(table.RawJSON) {
		return r.structOf(a, name)
	}
	for i := 0; i < len(a.Children) && a.Field.Kind == table.Struct; i++ {
		found, err := r.innerObjects(&a.Children[i], name+".")
		if err != nil {
			return nil, err
		}
		inner = append(inner, found...)
	}
	return inner, nil
}

// structOf gives nothing if the raw column has no object.
func (r *Reader) structOf(raw *table.Array, name string) ([]table.Array, error) {
	var objects [][]byte
	for row := range raw.Len {
		if raw.Marked(row) && raw.Bytes(row)[0] == '{' {
			if objects == nil {
				objects = slices.Repeat([][]byte{[]byte("{}")}, raw.Len)
			}
			objects[row] = raw.Bytes(row)
		}
	}
	if objects == nil {
		return nil, nil
	}
	var t table.Table
	// The bound halves with each level, so that all of them together stay within it.
	if _, err := (&Reader{MaxBytes: r.MaxBytes / 2}).Read(&t, objects); err != nil {
		return nil, err
	}
	children := t.Batches[0].Columns[:len(t.Schema.Fields)-1]
	field := table.NewField(name, table.Struct, fieldsOf(children)...)
	field.Traits = table.FromJSON | table.Inner
	return []table.Array{{Field: field, Len: raw.Len, Children: children}}, nil
}

func fieldsOf(columns []table.Array) (fields []*table.Field) {
	for i := range columns {
		fields = append(fields, columns[i].Field)
	}
	return fields
}

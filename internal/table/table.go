// Package table is a table in memory, in Arrow's layout: its types and arrays,
// and the ways to build, copy and print them. It knows no file or wire format.
package table

// Table is rows under one schema.
type Table struct {
	Schema   *Schema
	Metadata []KeyValue
	Batches  []Batch
}

// Batch is columns of equal length.
type Batch struct {
	Rows    int
	Columns []Array
}

// At finds a row's value by a column's index, then that of each field on the way down.
// The array is nil for a null.
func (b *Batch) At(path []int, row int) (*Array, int) {
	a, i := b.Columns[path[0]].At(row)
	for _, field := range path[1:] {
		if a != nil {
			a, i = a.Children[field].At(i)
		}
	}
	return a, i
}

// New makes a table of these fields.
func New(fields []*Field, metadata []KeyValue, batches ...Batch) *Table {
	return &Table{Schema: &Schema{Fields: fields}, Metadata: metadata, Batches: batches}
}

// Rows is the number of rows in all batches.
func (t *Table) Rows() int {
	rows := 0
	for _, batch := range t.Batches {
		rows += batch.Rows
	}
	return rows
}

// FieldsOf lists those of the columns.
func FieldsOf(columns []Array) (fields []*Field) {
	for i := range columns {
		fields = append(fields, columns[i].Field)
	}
	return fields
}

// Names lists those of the fields.
func Names(fields []*Field) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

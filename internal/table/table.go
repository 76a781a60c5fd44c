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

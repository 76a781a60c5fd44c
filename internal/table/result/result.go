// Package result is the table that scoring gives: the kept columns, the outputs,
// and for each row its error, if it failed.
package result

import (
	"errors"
	"fmt"
	"iter"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Table is one result. It has no row for one that was skipped.
type Table struct {
	table.Table
	// Kept is the number of columns, at the start, that came from the input.
	Kept int
	// Counts has the features that have any. It does not travel in a message.
	Counts []Count
	// Given does not travel either. It is nil unless the main model has made the result in this process.
	Given Given
	// Unselected is the model's own result, if this one has only what was selected from it.
	Unselected *Table
	// Routed has the rows that are also to be published by themselves, in their order.
	Routed []Routed
}

// Routed is one row, and where it goes.
type Routed struct {
	Row     int
	Subject string
}

// Count is what the rows had in place of one feature's values.
type Count struct {
	Feature        string
	Nulls, Unknown int64
}

// Parse reads a result in place.
func Parse(data []byte, kept int) (*Table, error) {
	stream, err := ipc.ParseOwn(data)
	if err != nil {
		return nil, err
	}
	fields := stream.Schema.Fields
	if len(fields) == 0 || fields[len(fields)-1].Name != wire.ErrorColumn || !fields[len(fields)-1].IsText() {
		return nil, errors.New("it is not a result: its last column is not " + wire.ErrorColumn)
	}
	return &Table{Table: *stream, Kept: kept}, nil
}

// IsDecoupled reports whether an input row may have any number of rows here.
func (t *Table) IsDecoupled() bool {
	fields := t.Schema.Fields
	return len(fields) > 1 && fields[len(fields)-2].Meta(wire.RowKey) != ""
}

// Outputs lists the columns at the end that a model gave.
func (t *Table) Outputs() []*table.Field {
	fields := t.Schema.Fields
	end := len(fields) - 1
	if t.IsDecoupled() {
		end--
	}
	start := end
	for start > t.Kept && fields[start-1].Meta(wire.OutputKey) != "" {
		start--
	}
	return fields[start:end]
}

// Row is one row of a result: value At of each of the Columns.
type Row struct {
	Columns []table.Array
	At      int
	// Input is the row that this one answers, among those that the model was given.
	Input int
}

// Failed reports whether the row has an error.
func (r Row) Failed() bool { return r.Columns[len(r.Columns)-1].Marked(r.At) }

// Reason is the error of a row that failed.
func (r Row) Reason() []byte { return r.Columns[len(r.Columns)-1].Bytes(r.At) }

func (t *Table) row(batch table.Batch, at, index int, decoupled bool) Row {
	if decoupled {
		index = int(batch.Columns[len(batch.Columns)-2].Int(at))
	}
	return Row{batch.Columns, at, index}
}

// Row counts through all batches. Out of range, it has no columns.
func (t *Table) Row(index int) Row {
	at := index
	for _, batch := range t.Batches {
		if 0 <= at && at < batch.Rows {
			return t.row(batch, at, index, t.IsDecoupled())
		}
		at -= batch.Rows
	}
	return Row{Input: index}
}

// All yields the rows in order.
func (t *Table) All() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		index, decoupled := 0, t.IsDecoupled()
		for _, batch := range t.Batches {
			for at := range batch.Rows {
				if !yield(t.row(batch, at, index, decoupled)) {
					return
				}
				index++
			}
		}
	}
}

// NameRows says which rows of the input, and for a decoupled model of the result, a part covers.
func (t *Table) NameRows(rows table.Range) string {
	covers := fmt.Sprintf("%d-%d", t.Row(rows.From).Input, t.Row(rows.To-1).Input+1)
	if t.IsDecoupled() {
		covers += fmt.Sprintf("@%d-%d", rows.From, rows.To)
	}
	return covers
}

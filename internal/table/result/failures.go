package result

import (
	"fmt"

	"github.com/volley-inference/volley/internal/table"
)

// Failures is the rows of one input that have failed.
type Failures struct {
	Rows  []table.Range
	Count int
	first string
}

// Add takes the rows in their order.
func (f *Failures) Add(row int, reason string) {
	if f.Count == 0 {
		f.first = fmt.Sprintf("row %d: %s", row+1, reason)
	}
	f.Rows = table.AppendRow(f.Rows, row)
	f.Count++
}

// Reason is that of the first row.
func (f *Failures) Reason() string {
	if f.Count > 1 {
		return fmt.Sprintf("%s (%d rows failed in all)", f.first, f.Count)
	}
	return f.first
}

// Failures finds the rows of the input that the result shows as failed.
func (t *Table) Failures() Failures {
	var failures Failures
	for row := range t.All() {
		if row.Failed() {
			failures.Add(row.Input, string(row.Reason()))
		}
	}
	return failures
}

// WithoutFailed is a column with a null for each row that has a reason.
func WithoutFailed(column, reasons *table.Array) table.Array {
	var pieces table.Pieces
	for row := range column.Len {
		if reasons.Marked(row) {
			pieces.Add(nil, 0, 1)
		} else {
			pieces.Add(column, row, row+1)
		}
	}
	// It is no larger than the column.
	joined, _ := pieces.Join(column.Field, table.MaxBytes)
	return joined
}

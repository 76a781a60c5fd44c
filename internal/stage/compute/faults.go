package compute

import (
	"cmp"

	"github.com/volley-inference/volley/internal/table"
)

// Faults has why each row has failed, if it has. It is empty until one does.
type Faults []string

// Add takes one of so many rows, which keeps its first reason.
func (f *Faults) Add(row, rows int, reason string) {
	if len(*f) == 0 {
		*f = make(Faults, rows)
	}
	(*f)[row] = cmp.Or((*f)[row], reason)
}

// Has reports whether the row has failed.
func (f Faults) Has(row int) bool { return len(f) > 0 && f[row] != "" }

// Column makes the reasons of the rows from..to one.
func (f Faults) Column(field *table.Field, from, to int) (reasons table.Array) {
	reasons.Reset(field)
	if len(f) == 0 {
		reasons.AppendNulls(to - from)
		return reasons
	}
	for _, reason := range f[from:to] {
		reasons.AppendTextOrNull(reason)
	}
	return reasons
}

package table

import "fmt"

// Conform gives a batch the columns of another table, matched by name. Columns
// that it lacks are null. The error names a column that has no place there.
func Conform(from []*Field, batch Batch, to []*Field) (Batch, error) {
	out := Batch{Rows: batch.Rows, Columns: make([]Array, len(to))}
	for c, f := range from {
		at := place(f.Name, to, out.Columns)
		if at < 0 {
			return out, fmt.Errorf("column %q is not among those written so far", f.Name)
		}
		out.Columns[at] = batch.Columns[c]
		if to[at].Type() == f.Type() {
			out.Columns[at].Field = to[at]
			continue
		}
		if !to[at].Holds(f) {
			return out, fmt.Errorf("column %q is %s here, but was %s before", f.Name, f.Type(), to[at].Type())
		}
		converted, err := Convert(Batch{Rows: batch.Rows, Columns: batch.Columns[c : c+1]}, to[at:at+1])
		if err != nil {
			return out, fmt.Errorf("column %q: %w", f.Name, err)
		}
		out.Columns[at] = converted.Columns[0]
	}
	for at, f := range to {
		if out.Columns[at].Field == nil {
			out.Columns[at] = Nulls(f, batch.Rows)
		}
	}
	return out, nil
}

// place finds the first free column of a name, exactly or else nearly.
func place(name string, to []*Field, taken []Array) int {
	for at, f := range to {
		if taken[at].Field == nil && f.Name == name {
			return at
		}
	}
	for at, f := range to {
		if taken[at].Field == nil && FoldName(f.Name) == FoldName(name) {
			return at
		}
	}
	return -1
}

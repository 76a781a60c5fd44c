package table

import (
	"fmt"
	"slices"
)

// Conform gives a batch the columns of another table, matched by name. Columns
// that it lacks are null. The error names a column that has no place there.
func Conform(from []*Field, batch Batch, to []*Field) (Batch, error) {
	out := Batch{Rows: batch.Rows, Columns: make([]Array, len(to))}
	for c, at := range Places(from, to) {
		f := from[c]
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

// Places finds each field among others, by its name exactly or else nearly. None is
// found twice, and one that is not there has the place -1.
func Places(fields, among []*Field) []int {
	asItIs := func(name string) string { return name }
	places := slices.Repeat([]int{-1}, len(fields))
	isTaken := make([]bool, len(among))
	for _, spell := range []func(string) string{asItIs, FoldName} {
		free := map[string][]int{}
		for at, f := range among {
			if !isTaken[at] {
				free[spell(f.Name)] = append(free[spell(f.Name)], at)
			}
		}
		for i, f := range fields {
			if name := spell(f.Name); places[i] < 0 && len(free[name]) > 0 {
				places[i] = free[name][0]
				free[name] = free[name][1:]
				isTaken[places[i]] = true
			}
		}
	}
	return places
}

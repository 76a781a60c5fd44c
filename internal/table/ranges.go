package table

import (
	"fmt"
	"hash/fnv"
)

// Range is the rows from From up to, but not including, To.
type Range struct{ From, To int }

// AppendRow adds a row that is not before any in the ranges.
func AppendRow(ranges []Range, row int) []Range {
	if last := len(ranges) - 1; last >= 0 && ranges[last].To >= row {
		ranges[last].To = row + 1
		return ranges
	}
	return append(ranges, Range{row, row + 1})
}

// NameRanges gives a set of rows a short name.
func NameRanges(ranges []Range) string {
	if len(ranges) == 1 {
		return fmt.Sprintf("%d-%d", ranges[0].From, ranges[0].To)
	}
	hash := fnv.New64a()
	for _, r := range ranges {
		_, _ = fmt.Fprintf(hash, "%d-%d,", r.From, r.To)
	}
	return fmt.Sprintf("%x", hash.Sum64())
}

package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

// assemble makes the array of what the node's leaves have read last.
func (n *node) assemble() (table.Array, error) {
	taken := &n.firstLeaf().taken
	a := table.Array{Field: n.field}
	marks := n.marks(taken, &a)
	if n.field.Nullable && marks != nil {
		a.Validity = packBits(marks)
		a.Nulls = a.Len - table.CountBits(a.Validity, a.Len)
	}
	if n.leaf != nil {
		return a, n.leaf.fill(&a, marks)
	}
	for _, child := range n.children {
		values, err := child.assemble()
		if err != nil {
			return a, err
		}
		a.Children = append(a.Children, values)
	}
	if n.field.Kind != table.Struct {
		a.Offsets = n.offsets(taken, a.Len)
	}
	if n.field.Kind == table.FixedList {
		return fixLengths(a)
	}
	isShort := func(child table.Array) bool { return child.Len != a.Len }
	if n.field.Kind == table.Struct && slices.ContainsFunc(a.Children, isShort) {
		return a, errors.New("the fields of a struct differ in length; the file is damaged")
	}
	return a, nil
}

func (l levels) startsAt(e *entries, i int) bool {
	isNew := len(e.repetitions) == 0 || e.repetitions[i] <= l.repetition
	return isNew && e.definitions[i] >= l.exists
}

// marks sets the array's length. It gives 1 for each value that is there and 0 for a
// null, or nil if all are there.
func (n *node) marks(e *entries, a *table.Array) []byte {
	a.Len = e.count
	var marks []byte
	switch {
	case len(e.definitions) == 0:
		return nil
	case n.leaf != nil && n.present == 1 && n.repetition == 0:
		// The levels of a plain column are its marks.
		marks = e.definitions
	default:
		marks = make([]byte, 0, e.count)
		for i, definition := range e.definitions {
			if n.startsAt(e, i) {
				marks = append(marks, markOf(definition >= n.present))
			}
		}
	}
	a.Len = len(marks)
	if bytes.IndexByte(marks, 0) < 0 {
		return nil
	}
	return marks
}

func markOf(isThere bool) byte {
	if isThere {
		return 1
	}
	return 0
}

// offsets counts the items of each list.
func (n *node) offsets(e *entries, lists int) []byte {
	offsets := make([]uint32, 0, lists+1)
	inside := n.items()
	var items uint32
	for i := range e.count {
		if n.startsAt(e, i) {
			offsets = append(offsets, items)
		}
		if inside.startsAt(e, i) {
			items++
		}
	}
	return bytesOf(append(offsets, items))
}

// fixLengths takes lists with offsets, and gives each null one its items.
func fixLengths(a table.Array) (table.Array, error) {
	size := a.Field.Size
	if a.Len*size > maxPageValues {
		return a, errTooLarge
	}
	var ranges []table.Range
	for i := range a.Len {
		from, to := int(table.SignedAt(a.Offsets, 4, i)), int(table.SignedAt(a.Offsets, 4, i+1))
		if !a.Marked(i) {
			from = a.Children[0].Len
			to = from + size
		}
		if to-from != size {
			return a, fmt.Errorf("a list has %d values, and its type says %d; the file is damaged", to-from, size)
		}
		ranges = append(ranges, table.Range{From: from, To: to})
	}
	a.Offsets = nil
	if a.Nulls == 0 {
		return a, nil
	}
	itemsThenNulls := []table.Batch{
		{Rows: a.Children[0].Len, Columns: a.Children},
		{Rows: size, Columns: []table.Array{table.Nulls(a.Field.Children[0], size)}},
	}
	items, err := table.Concat(itemsThenNulls, a.Field.Children)
	if err == nil {
		items, err = items.Repeat(ranges, table.MaxBytes)
	}
	a.Children = items.Columns
	return a, err
}

// fill gives the array the values that were taken, with a gap at each null.
func (l *leaf) fill(a *table.Array, marks []byte) error {
	taken := &l.taken
	count := taken.values.count() + len(taken.indices)
	if marks == nil && count != a.Len || marks != nil && count != bytes.Count(marks, []byte{1}) {
		return errPage
	}
	switch a.Field.Layout() {
	case table.LayoutNull:
		a.Validity = nil
		a.Nulls = a.Len
	case table.LayoutDictionary:
		a.Values = spread(bytesOf(taken.indices), 4, marks)
		a.Dictionary = l.dictionary.asArray(a.Field.Values)
	case table.LayoutBits:
		a.Values = packBits(spread(taken.values.data, 1, marks))
	case table.LayoutBytes:
		a.Values = bytes.Clone(taken.values.data)
		a.Offsets = spreadOffsets(taken.values.offsets, marks)
	default:
		a.Values = spread(taken.values.data, a.Field.Width, marks)
	}
	return nil
}

// spread copies values of so many bytes to where the marks are 1.
func spread(data []byte, width int, marks []byte) []byte {
	if marks == nil {
		return bytes.Clone(data)
	}
	spaced := make([]byte, len(marks)*width)
	for at := 0; len(data) > 0; at++ {
		run := bytes.IndexByte(marks[at:], 0)
		if run < 0 {
			run = len(marks) - at
		}
		data = data[copy(spaced[at*width:], data[:run*width]):]
		at += run
	}
	return spaced
}

func spreadOffsets(offsets []uint32, marks []byte) []byte {
	if marks == nil {
		return bytes.Clone(bytesOf(offsets))
	}
	spaced := make([]uint32, 1, len(marks)+1)
	next := 0
	for _, mark := range marks {
		next += int(mark)
		spaced = append(spaced, offsets[next])
	}
	return bytesOf(spaced)
}

// packBits makes a bit of each byte, which is 0 or 1.
func packBits(marks []byte) []byte {
	// Multiplying by this gathers the low bits of eight bytes in the highest byte.
	const gather = 0x0102040810204080
	bitmap := make([]byte, table.BitmapSize(len(marks)))
	whole := len(marks) / 8
	for i := range whole {
		bitmap[i] = byte(le.Uint64(marks[8*i:]) * gather >> 56)
	}
	for i, mark := range marks[8*whole:] {
		bitmap[whole] |= mark << i
	}
	return bitmap
}

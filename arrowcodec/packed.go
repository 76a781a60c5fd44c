package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

var bytesAsList = table.NewField("", table.List, &table.Field{Kind: table.Int, Width: 1})

// putPacked writes a row whose value itself tells how its lists are nested.
func (s *source) putPacked(m *Message, a *table.Array, i, row, at int) error {
	if a == nil {
		null := *s
		null.packed = false
		null.lengths = s.input.Shape
		return null.putRow(m, nil, 0, row, at)
	}
	if a.Field.IsBinary() {
		a = listOfBytes(a.Bytes(i))
		i = 0
	}
	depth := 0
	for f := a.Field; f.IsList(); f = f.Children[0] {
		depth++
	}
	unpacked, fits := s.unpacked(depth)
	if !fits {
		return fmt.Errorf("its lists are nested %d deep, and the model takes shape %v", depth, s.input.Shape)
	}
	return unpacked.putRow(m, a, i, row, at)
}

func listOfBytes(value []byte) *table.Array {
	list := &table.Array{}
	list.Reset(bytesAsList)
	list.Children[0].AppendFixed(value)
	list.EndList()
	return list
}

// unpacked is the source as it would be if its column were lists of that depth.
func (s *source) unpacked(depth int) (_ *source, fits bool) {
	plain := *s
	plain.packed = false
	plain.lengths = slices.Repeat([]int{anyLength}, depth)
	fits = plain.fit(s.input.Shape)
	return &plain, fits
}

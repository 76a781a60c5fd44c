package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/table"
)

var bytesAsList = table.NewField("", table.List, &table.Field{Kind: table.Int, Width: 1})

// putPacked writes a row whose value itself tells how its lists are nested.
func (s *source) putPacked(p *part, a *table.Array, i, row, at int) error {
	if a == nil {
		null := *s
		null.packed = false
		null.lengths = s.input.Shape
		return null.putRow(p, nil, 0, row, at)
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
	err := unpacked.putRow(p, a, i, row, at)
	if image := s.input.Image; err != nil && image != nil && image.Refusal != "" && a.Field == bytesAsList {
		return fmt.Errorf("%w; if it is an image file, %s", err, image.Refusal)
	}
	return err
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

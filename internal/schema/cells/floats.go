package cells

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// ReadFloats is Append for a whole column, and quick where the cells are plain numbers.
// It reports false, and does nothing, unless floats are wanted from plain text.
func (r *Reader) ReadFloats(column *table.Array, fail func(row int, err error)) (table.Array, bool) {
	hasPoints := r.Decimal == "" || r.Decimal == Point
	isPlainText := column.Field.Kind == table.Utf8 && !column.Field.Is(table.RawJSON)
	if r.Want != schema.Number || r.ListDepth > 0 || !isPlainText || !hasPoints {
		return table.Array{}, false
	}
	out := table.Array{Field: floatField, Len: column.Len, Values: make([]byte, 8*column.Len)}
	var other table.Array
	for row := range column.Len {
		from := binary.LittleEndian.Uint32(column.Offsets[4*row:])
		to := binary.LittleEndian.Uint32(column.Offsets[4*row+4:])
		cell := column.Values[from:to]
		value, isPlain := number.ParsePlain(column.Values[from:], len(cell))
		isNull := len(cell) == 0 || !column.Marked(row)
		if !isPlain && !isNull {
			other.Reset(floatField)
			if err := r.appendCell(&other, cell); err != nil {
				fail(row, err)
			}
			value = other.Float(0)
			isNull = other.Nulls > 0
		}
		binary.LittleEndian.PutUint64(out.Values[8*row:], math.Float64bits(value))
		if isNull {
			markNull(&out, row)
		}
	}
	return out, true
}

func markNull(a *table.Array, row int) {
	if a.Validity == nil {
		a.Validity = bytes.Repeat([]byte{0xFF}, table.BitmapSize(a.Len))
	}
	a.Validity[row/8] &^= 1 << (row % 8)
	a.Nulls++
}

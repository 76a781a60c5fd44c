package cells

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
)

// ReadFloats is Append for a whole column, and quick where the cells are plain numbers.
// It reports false, and does nothing, unless floats are wanted from plain text.
func (r *Reader) ReadFloats(column *table.Array, fail func(row int, err error)) (table.Array, bool) {
	hasPoints := r.Decimal == "" || r.Decimal == Point
	isPlainText := column.Field.Kind == table.Utf8 && !column.Field.Is(table.RawJSON)
	if r.Want != Floats || r.ListDepth > 0 || !isPlainText || !hasPoints {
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

// CountMissing counts the cells of a column that are null or spell a missing number, unless they are categories.
func CountMissing(column *table.Array, categories []string) (count int64) {
	isPlain := column.Field.Kind == table.Utf8
	for row := range column.Len {
		if isPlain && endsInDigit(column, row) && column.Marked(row) {
			continue
		}
		values, i := column.At(row)
		if values == nil || IsMissingNumber(values.Bytes(i)) && !slices.Contains(categories, string(values.Bytes(i))) {
			count++
		}
	}
	return count
}

func endsInDigit(column *table.Array, row int) bool {
	from := binary.LittleEndian.Uint32(column.Offsets[4*row:])
	to := binary.LittleEndian.Uint32(column.Offsets[4*row+4:])
	return to > from && column.Values[to-1]-'0' <= 9
}

package cells

import (
	"bytes"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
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
	values := model.Values[float64](model.Tensor{Type: model.Float64, Data: out.Values})
	offsets := model.Values[uint32](model.Tensor{Type: model.Uint32, Data: column.Offsets})
	kinds := make([]number.Kind, column.Len)
	if column.Len > 0 {
		number.ParseSpans(column.Values, offsets[:column.Len], offsets[1:], values, kinds)
	}
	for row := range column.Unmarked(0, column.Len) {
		kinds[row] = number.Other
	}
	for row := 0; ; row++ {
		plain := bytes.IndexByte(kinds[row:], number.Other)
		if plain < 0 {
			return out, true
		}
		row += plain
		values[row] = r.readOther(&out, column, row, fail)
	}
}

// readOther takes a cell that is not the plainest of numbers, and marks it if it is a null.
func (r *Reader) readOther(out, column *table.Array, row int, fail func(row int, err error)) float64 {
	cell := column.Bytes(row)
	if len(cell) == 0 || !column.Marked(row) {
		out.SetNull(row)
		return 0
	}
	if value, isPlain := number.ParsePlain(cell); isPlain {
		return value
	}
	var other table.Array
	other.Reset(floatField)
	if err := r.appendCell(&other, cell); err != nil {
		fail(row, err)
	}
	if other.Nulls > 0 {
		out.SetNull(row)
	}
	return other.Float(0)
}

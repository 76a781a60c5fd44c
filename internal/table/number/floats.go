package number

import (
	"math"

	"github.com/volley-inference/volley/internal/table"
)

// AppendFloats flattens lists, and gives NaN for what is no number.
func AppendFloats(values []float64, column *table.Array, row int) []float64 {
	a, i := column.At(row)
	if a == nil {
		return append(values, math.NaN())
	}
	if a.Field.IsList() {
		from, to := a.Items(i)
		for item := from; item < to; item++ {
			values = AppendFloats(values, &a.Children[0], item)
		}
		return values
	}
	value, isNumber := At(a, i)
	if !isNumber {
		return append(values, math.NaN())
	}
	return append(values, value.Float64())
}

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

// CountNaN takes the values from..to of a column of floats, whether or not they are marked as null.
func CountNaN(a *table.Array, from, to int) (count int) {
	width := a.Field.Width
	if vectors := (to - from) * width / vectorBytes; hasVectors && vectors > 0 && width > 2 {
		floats := a.Values[from*width : to*width]
		if width == 4 {
			count = countNaN32(&floats[0], vectors)
		} else {
			count = countNaN64(&floats[0], vectors)
		}
		from += vectors * vectorBytes / width
	}
	for i := from; i < to; i++ {
		count += oneIf(math.IsNaN(a.Float(i)))
	}
	return count
}

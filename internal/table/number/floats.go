package number

import (
	"math"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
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

// CopyWithNaN fills a slice from a column of float32, with NaN for a null. It counts those and the column's own NaN.
func CopyWithNaN(to []float32, a *table.Array, from int) (count int) {
	copied := table.Array{Field: a.Field, Values: model.NewTensor("", to, len(to)).Data}
	values := a.Values[4*from:][:4*len(to)]
	done := 0
	if vectors := len(values) / vectorBytes; hasVectors && vectors > 0 && a.Validity != nil && from%8 == 0 {
		copyMarked(&to[0], &values[0], &a.Validity[from/8:][:vectors][0], vectors)
		done = 8 * vectors
	}
	copy(copied.Values[4*done:], values[4*done:])
	for i := range a.Unmarked(from+done, from+len(to)) {
		to[i-from] = float32(math.NaN())
	}
	return CountNaN(&copied, 0, len(to))
}

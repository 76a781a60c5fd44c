package tensors

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// MaxValues bounds a tensor, and so one row of it.
const MaxValues = 1 << 28

// IsText holds for the types whose values differ in length.
func IsText(t model.DataType) bool { return model.Bytes <= t && t <= model.DateTime }

// Product is the number of values in a shape.
func Product(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// FitsLimit reports whether a shape's fixed sizes hold at most so many values.
func FitsLimit(shape []int, limit int) bool {
	count := 1
	for _, size := range shape {
		count *= max(size, 1)
		if size > limit || count > limit {
			return false
		}
	}
	return true
}

// ToCheckedArray is ToArray for a tensor of a reply to so many rows.
func ToCheckedArray(t model.Tensor, rows int) (*table.Array, error) {
	if len(t.Shape) == 0 || t.Shape[0] != rows || slices.Min(t.Shape) < 0 {
		return nil, fmt.Errorf("has shape %v for %d rows", t.Shape, rows)
	}
	if t.Type != model.Arrow {
		if err := Check(t); err != nil {
			return nil, err
		}
	}
	return ToArray(t)
}

// Check says how a plain tensor's data does not fit its shape, if so.
func Check(t model.Tensor) error {
	if !FitsLimit(t.Shape, MaxValues) || len(t.Data) > math.MaxInt32 {
		return fmt.Errorf("has shape %v, which is more than %d values", t.Shape, MaxValues)
	}
	count := Product(t.Shape)
	switch size := t.Type.Size(); {
	case size == 0 && !IsText(t.Type):
		return fmt.Errorf("is %s", t.Type)
	case t.Keys != nil:
		return errors.New("is sparse, which is not supported")
	case count == 0 && !FitsLimit(t.Shape, maxEmptyLists):
		return fmt.Errorf("has shape %v, which is more than %d empty lists", t.Shape, maxEmptyLists)
	case t.Valid != nil && len(t.Valid) != count:
		return fmt.Errorf("marks %d values as valid or not, but has shape %v", len(t.Valid), t.Shape)
	case size > 0 && len(t.Data) != count*size:
		return fmt.Errorf("has %d bytes, but its shape, %v, needs %d", len(t.Data), t.Shape, count*size)
	case size > 0:
		return nil
	case len(t.Offsets) != count+1, t.Offsets[0] != 0, t.Offsets[count] != len(t.Data), !slices.IsSorted(t.Offsets):
		return fmt.Errorf("does not hold the %d values of its shape, %v", count, t.Shape)
	}
	for i := range count {
		if t.Type != model.Bytes && !utf8.Valid(t.Bytes(i)) {
			return fmt.Errorf("holds %s, which is not UTF-8", errtext.Quote(t.Bytes(i)))
		}
	}
	return nil
}

const maxEmptyLists = 1 << 22

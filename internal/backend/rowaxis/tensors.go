package rowaxis

import (
	"bytes"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// arrange leaves a tensor that does not fit as it is, for the caller to refuse.
func (l layout) arrange(t model.Tensor, rows int) model.Tensor {
	hasAxis := l.axis < len(t.Shape) && t.Shape[l.axis] == rows
	switch {
	case l.isFlattened && len(t.Shape) > 0 && t.Shape[0]%rows == 0:
		t.Shape = slices.Concat([]int{rows, t.Shape[0] / rows}, t.Shape[1:])
		if last := len(t.Shape) - 1; last > 1 && t.Shape[last] == 1 {
			t.Shape = t.Shape[:last]
		}
	case rows == 1 && !hasAxis && !l.isFlattened:
		t.Shape = append([]int{1}, t.Shape...)
	case l.axis > 0 && hasAxis && isWhole(t):
		t = moveFirst(t, l.axis)
	}
	return t
}

func product(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// isWhole reports whether a tensor has the values of its shape.
func isWhole(t model.Tensor) bool {
	count := product(t.Shape)
	if size := t.Type.Size(); size > 0 {
		return len(t.Data) == count*size
	}
	return len(t.Offsets) == count+1
}

func moveFirst(t model.Tensor, axis int) model.Tensor {
	outer, rows, inner := product(t.Shape[:axis]), t.Shape[axis], product(t.Shape[axis+1:])
	moved := newLike(t, slices.Concat([]int{rows}, t.Shape[:axis], t.Shape[axis+1:]))
	for row := range rows {
		for i := range outer {
			appendValues(&moved, t, (i*rows+row)*inner, inner)
		}
	}
	return moved
}

// RepeatRow makes a batch of copies of one row.
func RepeatRow(inputs []model.Tensor, row, copies int) (repeated []model.Tensor) {
	for _, t := range inputs {
		repeated = append(repeated, takeRows(t, slices.Repeat([]int{row}, copies)))
	}
	return repeated
}

func newLike(t model.Tensor, shape []int) model.Tensor {
	like := model.Tensor{Name: t.Name, Type: t.Type, Shape: shape}
	if t.Type.Size() == 0 {
		like.Offsets = []int{0}
	}
	return like
}

func appendValues(to *model.Tensor, from model.Tensor, first, count int) {
	if from.Valid != nil {
		to.Valid = append(to.Valid, from.Valid[first:first+count]...)
	}
	if size := from.Type.Size(); size > 0 {
		to.Data = append(to.Data, from.Data[first*size:(first+count)*size]...)
		return
	}
	for i := first; i < first+count; i++ {
		to.Data = append(to.Data, from.Bytes(i)...)
		to.Offsets = append(to.Offsets, len(to.Data))
	}
}

// varyingRow reads a flattened tensor row by row, and finds one whose values differ. It is -1 for none.
func varyingRow(t model.Tensor, rows int) int {
	each := product(t.Shape) / rows
	for i := 0; i < each*rows && isWhole(t); i++ {
		if !areAlike(t, i, t, i-i%each) {
			return i / each
		}
	}
	return -1
}

// repeatsRow reports whether second is copies of that row of first. It is not if all
// rows' first values come before their second.
func repeatsRow(first model.Tensor, row, rows int, second model.Tensor) bool {
	if !isWhole(first) || !isWhole(second) || first.Type != second.Type {
		return false
	}
	each := product(first.Shape) / rows
	for i := range product(second.Shape) {
		if !areAlike(first, row*each+i%each, second, i) {
			return false
		}
	}
	return true
}

func areAlike(t model.Tensor, i int, other model.Tensor, j int) bool {
	if t.Type.Size() == 0 {
		return bytes.Equal(t.Bytes(i), other.Bytes(j))
	}
	// A row's place in a batch can change the order in which its sums are taken.
	const tolerance = 1e-4
	a, b := number.Load(t, i).Float64(), number.Load(other, j).Float64()
	return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= tolerance*max(1, math.Abs(a))
}

// WithoutLastRow takes a tensor whose rows come first.
func WithoutLastRow(t model.Tensor) model.Tensor {
	if len(t.Shape) == 0 || t.Shape[0] == 0 || !isWhole(t) {
		return t
	}
	shorter := newLike(t, slices.Concat([]int{t.Shape[0] - 1}, t.Shape[1:]))
	appendValues(&shorter, t, 0, product(shorter.Shape))
	return shorter
}

// NewList is one row that holds an empty list of such rows.
func NewList(row model.Tensor) model.Tensor {
	return newLike(row, slices.Concat([]int{1, 0}, row.Shape[1:]))
}

// AppendItem adds a tensor of one row to such a list, and reports false if it does not fit.
func AppendItem(list *model.Tensor, row model.Tensor) bool {
	if row.Type != list.Type || row.Shape[0] != 1 || !slices.Equal(row.Shape[1:], list.Shape[2:]) || !isWhole(row) {
		return false
	}
	appendValues(list, row, 0, product(row.Shape))
	list.Shape[1]++
	return true
}

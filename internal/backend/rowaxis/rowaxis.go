// Package rowaxis finds where the rows are in a model's outputs. Most have them first,
// but a classifier of several labels has them second, and some converters flatten them.
// No declaration says which.
package rowaxis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

// Call gives a model's outputs as they come.
type Call func(ctx context.Context, inputs []model.Tensor) (model.Reply, error)

// Finder serves one model. Its methods are safe for concurrent use.
type Finder struct {
	// MaxRows, if not zero, bounds the calls that it makes of its own.
	MaxRows int

	// known has the layout of each output by its name.
	known atomic.Pointer[map[string]layout]
	// isDoubted says that a reply did not show its rows. One row is then no proof.
	isDoubted atomic.Bool
}

// layout is the axis that counts the rows. If it is flattened, each row has several of its items.
type layout struct {
	axis        int
	isFlattened bool
	// isUnproven says that a flattened output is only known to be right for a single row.
	isUnproven bool
}

// Infer gives each output its rows as the first axis. While a reply leaves that open,
// it makes a second call, with as many copies of one row as no axis has items.
func (f *Finder) Infer(ctx context.Context, inputs []model.Tensor, call Call) (model.Reply, error) {
	reply, err := call(ctx, inputs)
	if err != nil {
		return reply, err
	}
	rows := inputs[0].Shape[0]
	layouts := f.known.Load()
	if layouts == nil || rows > 1 && hasUnproven(*layouts) {
		layouts, err = f.find(ctx, inputs, reply.Outputs, call)
		if err != nil || layouts == nil {
			return reply, err
		}
		f.known.Store(layouts)
	}
	for i, t := range reply.Outputs {
		reply.Outputs[i] = (*layouts)[t.Name].arrange(t, rows)
	}
	return reply, nil
}

func hasUnproven(layouts map[string]layout) bool {
	for _, l := range layouts {
		if l.isUnproven {
			return true
		}
	}
	return false
}

// find returns nil for a reply of one row that needs no change.
func (f *Finder) find(ctx context.Context, inputs, outputs []model.Tensor, call Call) (*map[string]layout, error) {
	rows := inputs[0].Shape[0]
	isUnclear := func(t model.Tensor) bool {
		return len(t.Shape) == 0 || t.Shape[0] != rows || rows > 1 && slices.Contains(t.Shape[1:], rows)
	}
	if !slices.ContainsFunc(outputs, isUnclear) {
		if rows > 1 {
			return &map[string]layout{}, nil
		}
		if !f.isDoubted.Load() {
			return nil, nil
		}
	}
	copies := f.unusedSize(outputs, rows)
	if copies == 0 {
		return nil, nil
	}
	row := rows - 1
	if at := slices.IndexFunc(outputs, isUnclear); at >= 0 && varyingRow(outputs[at], rows) >= 0 {
		row = varyingRow(outputs[at], rows)
	}
	second, err := call(ctx, RepeatRow(inputs, row, copies))
	if err != nil {
		return nil, err
	}
	layouts := map[string]layout{}
	for _, t := range outputs {
		at := slices.IndexFunc(second.Outputs, func(other model.Tensor) bool { return other.Name == t.Name })
		if at < 0 {
			continue
		}
		l, isFound := compare(t, row, rows, second.Outputs[at], copies)
		if !isFound {
			f.isDoubted.Store(true)
			return nil, outage.Mismatch{Err: fmt.Errorf("output %q has shape %v for %d rows and %v for %d, "+
				"so its rows cannot be told apart; if the model takes one row at a time, give %s",
				t.Name, t.Shape, rows, second.Outputs[at].Shape, copies, setting.MaxBatchSize.With("1"))}
		}
		layouts[t.Name] = l
	}
	maps.DeleteFunc(layouts, func(_ string, l layout) bool { return l == layout{} })
	return &layouts, nil
}

// unusedSize is a number of rows that no axis has, or else any other than rows, or else 0.
func (f *Finder) unusedSize(outputs []model.Tensor, rows int) int {
	for size := 2; f.MaxRows == 0 || size <= f.MaxRows; size++ {
		hasSize := func(t model.Tensor) bool { return slices.Contains(t.Shape, size) }
		if size != rows && !slices.ContainsFunc(outputs, hasSize) {
			return size
		}
	}
	if rows > 1 {
		return 1
	}
	return min(f.MaxRows/2, 1) * 2
}

// compare finds the axis that follows the number of rows. The second output is of copies of that row.
func compare(first model.Tensor, row, rows int, second model.Tensor, copies int) (l layout, isFound bool) {
	// numpy's squeeze drops the axis of a single row.
	if rows == 1 && len(first.Shape) < len(second.Shape) {
		axis := slices.Index(second.Shape, copies)
		return layout{axis: axis}, axis >= 0
	}
	if len(first.Shape) != len(second.Shape) || len(first.Shape) == 0 {
		return l, false
	}
	for axis, size := range first.Shape {
		if size == rows && second.Shape[axis] == copies {
			return layout{axis: axis}, true
		}
	}
	each := first.Shape[0] / rows
	isFlattened := each > 1 && first.Shape[0] == each*rows && second.Shape[0] == each*copies
	isRowByRow := isFlattened && repeatsRow(first, row, rows, second)
	l = layout{isFlattened: true, isUnproven: !isRowByRow || varyingRow(first, rows) < 0}
	return l, isRowByRow || isFlattened && rows == 1
}

package rowaxis

import (
	"context"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// InferAllBut fails each row that has a reason. The model gets a copy of another in its place.
func InferAllBut(ctx context.Context, call Call, inputs []model.Tensor, reasons []error) (model.Reply, error) {
	var failures []model.Failure
	for row, reason := range reasons {
		if reason != nil {
			failures = append(failures, model.Failure{Row: row, Reason: reason.Error()})
		}
	}
	if len(failures) == len(reasons) {
		return model.Reply{Failures: failures}, nil
	}
	if len(failures) > 0 {
		inputs = withStandIns(inputs, reasons)
	}
	reply, err := call(ctx, inputs)
	reply.Failures = append(failures, reply.Failures...)
	return reply, err
}

func withStandIns(inputs []model.Tensor, reasons []error) (mended []model.Tensor) {
	rows := make([]int, len(reasons))
	good := slices.Index(reasons, nil)
	for row := range rows {
		rows[row] = row
		if reasons[row] != nil {
			rows[row] = good
		}
	}
	for _, t := range inputs {
		mended = append(mended, takeRows(t, rows))
	}
	return mended
}

func takeRows(t model.Tensor, rows []int) model.Tensor {
	if t.Type == model.Arrow {
		return takeArrowRows(t, rows)
	}
	taken := newLike(t, slices.Concat([]int{len(rows)}, t.Shape[1:]))
	for _, row := range rows {
		appendValues(&taken, t, row*product(t.Shape[1:]), product(t.Shape[1:]))
	}
	return taken
}

// takeArrowRows leaves a tensor that is damaged for the model to refuse.
func takeArrowRows(t model.Tensor, rows []int) model.Tensor {
	column, err := tensors.ToArray(t)
	if err != nil {
		return t
	}
	var pieces table.Pieces
	for _, row := range rows {
		pieces.Add(column, row, row+1)
	}
	taken, err := pieces.Join(column.Field, table.MaxBytes)
	if err != nil {
		return t
	}
	return tensors.AsArrow(t.Name, taken)
}

package model_test

import (
	"context"
	"fmt"
	"math"

	"github.com/volley-inference/volley/model"
)

// squareRoot fails a negative row in its reply, which costs no further call.
type squareRoot struct{}

func (squareRoot) Spec() model.Spec {
	return model.Spec{
		Name:    "roots",
		Inputs:  []model.TensorSpec{{Name: "x", Type: model.Float64}},
		Outputs: []model.TensorSpec{{Name: "root", Type: model.Float64}},
	}
}

func (squareRoot) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	var reply model.Reply
	xs := model.Values[float64](inputs[0])
	roots := make([]float64, len(xs))
	for row, x := range xs {
		if x < 0 {
			reply.Failures = append(reply.Failures, model.Failure{Row: row, Reason: "x is negative"})
		}
		roots[row] = math.Sqrt(x)
	}
	reply.Outputs = []model.Tensor{model.NewTensor("root", roots)}
	return reply, nil
}

func ExampleModel() {
	var m model.Model = squareRoot{}
	reply, err := m.Infer(context.Background(), []model.Tensor{model.NewTensor("x", []float64{9, -1, 16})})
	check(err)
	fmt.Println(model.Values[float64](reply.Outputs[0]), reply.Failures)
	// Output: [3 NaN 4] [{1 x is negative}]
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

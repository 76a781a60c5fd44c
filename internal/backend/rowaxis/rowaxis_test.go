package rowaxis

import (
	"context"
	"fmt"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// answering gives x and -x for each row: side by side, or all the x first.
func answering(isRowByRow bool, shape func(rows int) []int) Call {
	return func(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
		xs := model.Values[float64](inputs[0])
		ys := make([]float64, 2*len(xs))
		for row, x := range xs {
			if isRowByRow {
				ys[2*row], ys[2*row+1] = x, -x
			} else {
				ys[row], ys[len(xs)+row] = x, -x
			}
		}
		return model.Reply{Outputs: []model.Tensor{{Name: "y", Type: model.Float64, Shape: shape(len(xs)), Data: model.NewTensor("", ys).Data}}}, nil
	}
}

func infer(t *testing.T, f *Finder, call Call, rows int) (string, error) {
	reply, err := f.Infer(t.Context(), []model.Tensor{model.NewTensor("x", []float64{1, 2, 3}[:rows])}, call)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(reply.Outputs[0].Shape, model.Values[float64](reply.Outputs[0])), nil
}

func TestRowsAreFoundWhateverTheFirstBatch(t *testing.T) {
	want := []string{1: "[1 2] [1 -1]", 2: "[2 2] [1 -1 2 -2]", 3: "[3 2] [1 -1 2 -2 3 -3]"}
	for name, call := range map[string]Call{
		"first":     answering(true, func(rows int) []int { return []int{rows, 2} }),
		"second":    answering(false, func(rows int) []int { return []int{2, rows} }),
		"flattened": answering(true, func(rows int) []int { return []int{2 * rows, 1} }),
		"squeezed": answering(true, func(rows int) []int {
			return map[bool][]int{true: {2}, false: {rows, 2}}[rows == 1]
		}),
	} {
		for first := 1; first <= 3; first++ {
			f := &Finder{}
			for _, rows := range []int{first, 1, 2, 3} {
				got, err := infer(t, f, call, rows)
				testkit.Must(t, err)
				testkit.Equal(t, fmt.Sprint(name, " after ", first), got, want[rows])
			}
		}
	}
}

func TestAnOutputThatIgnoresTheRowsIsRefusedForSingleRowsToo(t *testing.T) {
	f := &Finder{}
	for _, rows := range []int{3, 1} {
		_, err := infer(t, f, answering(true, func(int) []int { return []int{1} }), rows)
		testkit.WantError(t, err, "its rows cannot be told apart")
	}
}

func TestAnOutputThatIsFlattenedByColumnsIsRightOnlyForSingleRows(t *testing.T) {
	f, call := &Finder{}, answering(false, func(rows int) []int { return []int{2 * rows} })
	for range 2 {
		for _, xs := range [][]float64{{0, 1, 3}, {0, 0, 3}, {1, 2}} {
			_, err := f.Infer(t.Context(), []model.Tensor{model.NewTensor("x", xs)}, call)
			testkit.WantError(t, err, "its rows cannot be told apart")
		}
		got, err := infer(t, f, call, 1)
		testkit.Must(t, err)
		testkit.Equal(t, "one row", got, "[1 2] [1 -1]")
	}
}

package tensors

import (
	"fmt"
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func TestEachRowOfATensorBecomesOneValue(t *testing.T) {
	for want, shape := range map[string][]int{"1": {8}, "[2,3]": {4, 2}, "[[4,5],[6,7]]": {2, 2, 2}} {
		given := model.NewTensor("y", []int64{0, 1, 2, 3, 4, 5, 6, 7})
		given.Shape = shape
		array, err := ToCheckedArray(given, shape[0])
		testkit.Must(t, err)
		testkit.Equal(t, "the second row", string(table.AppendText(nil, array, 1)), want)
	}
}

func TestAReplyThatDoesNotFitItsRowsIsRefused(t *testing.T) {
	for _, shape := range [][]int{{3}, {2, 2}, {2, -1}} {
		given := model.NewTensor("y", []float32{1, 2, 3})
		given.Shape = shape
		_, err := ToCheckedArray(given, 2)
		testkit.Equal(t, fmt.Sprint(shape, " is refused"), err != nil, true)
	}
}

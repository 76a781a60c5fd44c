package modelconfig

import (
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

const tensorsText = `
input [{name: "x", data_type: TYPE_FP32, dims: [4]}]
output [{name: "y", data_type: TYPE_FP32, dims: [1]}]`

func layoutOf(t *testing.T, text string) (Layout, error) {
	config, err := Parse([]byte(text + tensorsText))
	testkit.Must(t, err)
	return config.Layout(false)
}

func TestAModelThatDoesNotBatchGetsOneRowAtATime(t *testing.T) {
	batching, err := layoutOf(t, "max_batch_size: 8")
	testkit.Must(t, err)
	single, err := layoutOf(t, "max_batch_size: 0")
	testkit.Must(t, err)
	testkit.Equal(t, "rows", []int{batching.MaxBatchSize, single.MaxBatchSize}, []int{8, 1})
	testkit.Equal(t, "shapes of a row", [][]int{batching.Inputs[0].Shape, single.Inputs[0].Shape}, [][]int{{4}, {4}})
}

func TestSequencesKeepWithinTheSlots(t *testing.T) {
	for config, slots := range map[string]int{
		"max_batch_size: 0 sequence_batching {}":                                          1,
		"max_batch_size: 8 sequence_batching { direct {} } instance_group [{ count: 2 }]": 16,
		"max_batch_size: 8 sequence_batching { oldest { max_candidate_sequences: 3 } }":   3,
	} {
		l, err := layoutOf(t, config)
		testkit.Must(t, err)
		testkit.Equal(t, config, l.MaxConcurrency, slots)
	}
	_, err := layoutOf(t, "sequence_batching {} model_transaction_policy { decoupled: true }")
	testkit.WantError(t, err, "sequence")
}

package modelconfig

import (
	"cmp"
	"slices"

	"github.com/volley-inference/volley/model"
)

// Sequence describes the requests of a model that keeps state between them.
type Sequence struct {
	// Inputs and Outputs are those of one step.
	Inputs, Outputs []model.TensorSpec
	// IDType is what the model takes a sequence's id as, or zero if it takes none.
	IDType model.DataType
}

// addSteps makes a row one whole sequence, as only that can be tried again.
func (l *Layout) addSteps(c Config) {
	batching := c.GetSequenceBatching()
	l.Sequence = &Sequence{Inputs: l.Inputs, Outputs: l.Outputs}
	for _, input := range batching.GetControlInput() {
		for _, control := range input.GetControl() {
			l.Sequence.IDType = cmp.Or(l.Sequence.IDType, dataTypes[control.GetDataType()])
		}
	}
	l.Inputs = asLists(l.Inputs)
	l.Outputs = asLists(l.Outputs)
	l.BatchSize = 1
	l.MaxBatchSize = 1
	// A sequence that finds no slot waits, and may have another thrown out as idle.
	slots := max(1, cmp.Or(batching.GetOldest().GetMaxCandidateSequences(), c.GetMaxBatchSize()))
	l.MaxConcurrency = int(slots) * c.instances()
	l.Concurrency = min(l.MaxConcurrency, 64)
}

func asLists(steps []model.TensorSpec) (lists []model.TensorSpec) {
	for _, t := range steps {
		if slices.Equal(t.Shape, []int{1}) {
			// One value is no list of its own.
			t.Shape = nil
		}
		t.Shape = append([]int{-1}, t.Shape...)
		t.Image = nil
		lists = append(lists, t)
	}
	return lists
}

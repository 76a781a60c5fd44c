package added

import (
	"context"
	"math"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// mirror answers with its inputs, and declares nothing.
type mirror struct{}

func (mirror) Spec() model.Spec { return model.Spec{} }

func (mirror) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	return model.Reply{Outputs: inputs}, nil
}

func add(t *testing.T, options Options, outputs ...model.Tensor) (model.Reply, error) {
	adder, err := New(mirror{}, model.Spec{}, options)
	testkit.Must(t, err)
	return adder.Wrap(mirror{}).Infer(t.Context(), outputs)
}

func TestTheSecondClassIsChosenFromTheThresholdUp(t *testing.T) {
	// As a float32, 0.7 is a little less.
	reply, err := add(t, Options{Add: []string{class}, Threshold: 0.7}, model.NewTensor("score", []float32{0.69, 0.7, 1}))
	testkit.Must(t, err)
	testkit.Equal(t, "classes", model.Values[int64](reply.Outputs[1]), []int64{0, 1, 1})
}

func TestWhatIsNoProbabilityFailsItsRow(t *testing.T) {
	reply, err := add(t, Options{Add: []string{class}}, model.NewTensor("price", []float64{0.2, 3, math.NaN()}))
	testkit.Must(t, err)
	testkit.Equal(t, "failed rows", []int{len(reply.Failures), reply.Failures[0].Row, reply.Failures[1].Row}, []int{2, 1, 2})

	margins := model.NewTensor("margins", []float64{-1, 4, 2}, 1, 3)
	reply, err = add(t, Options{Add: []string{class}}, margins)
	testkit.Must(t, err)
	testkit.Equal(t, "the largest", model.Values[int64](reply.Outputs[1]), []int64{1})
	reply, err = add(t, Options{Add: []string{probabilities}}, margins)
	testkit.Must(t, err)
	testkit.WantText(t, reply.Failures[0].Reason, "needs probabilities", "[-1")
}

func TestAnOutputCalledLogitsGoesThroughASoftmax(t *testing.T) {
	reply, err := add(t, Options{Add: []string{probabilities}}, model.NewTensor("logits", []float64{-3, -3}, 1, 2))
	testkit.Must(t, err)
	testkit.Equal(t, "the second class", model.Values[float64](reply.Outputs[2]), []float64{0.5})
}

func TestAReplyThatLeavesTheClassesInDoubtIsRefused(t *testing.T) {
	one := func(name string) model.Tensor { return model.NewTensor(name, []float64{0.5}) }
	_, err := add(t, Options{Add: []string{class}}, one("a"), one("b"))
	testkit.WantError(t, err, "needs one output of probabilities")
	_, err = add(t, Options{Add: []string{class}, Classes: []string{"x", "y", "z"}}, one("a"), one("proba"))
	testkit.WantError(t, err, "2 classes, and there are 3 names")
}

package arrowcodec

import (
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// pandas gives each batch the type that its values need. So an output that was learnt
// from a reply, and not declared, widens when a later reply needs that.

// widen reports whether the outputs have changed, so that the reply is worth checking again.
func (c *Codec) widen(known *[]output, at int, given model.Tensor) bool {
	out, isWider := (*known)[at].wider(given)
	field := (*known)[at].field
	if !out.learnt || !isWider {
		return false
	}
	if _, err := out.conform(given, given.Shape[0]); err != nil {
		return false
	}
	out.field.Name = field.Name
	out.field.Metadata = field.Metadata
	outputs := slices.Clone(*known)
	outputs[at] = out
	if c.outputs.CompareAndSwap(known, &outputs) {
		c.log.Warn("the model declares no type for an output, and has now given values that need a wider one",
			"column", field.Name, "was", field.Type(), "is", out.field.Type())
	}
	return true
}

// wider is the output in a type that may hold the tensor's values too.
func (o output) wider(given model.Tensor) (output, bool) {
	if o.Type == model.Arrow || given.Type == model.Arrow {
		return o.widerArray(given)
	}
	wider := model.Int64
	if number.IsFloatType(o.Type) || number.IsFloatType(given.Type) {
		wider = model.Float64
	}
	if !isConvertible(o.Type) || !isConvertible(given.Type) || wider == o.Type {
		return o, false
	}
	o.Type = wider
	o.field = fieldFor(o.TensorSpec)
	return o, true
}

// widenAnswer converts scores that were checked before an output widened.
func (m *Message) widenAnswer(answer *Answer, outputs []output) {
	if answer.Scores.areOf(outputs) {
		return
	}
	scores := *answer.Scores
	widenAll := func(tensors []model.Tensor) []model.Tensor {
		tensors = slices.Clone(tensors)
		for i, t := range tensors {
			if t.Type == 0 || t.Type == outputs[i].Type && t.Type != model.Arrow {
				continue
			}
			var err error
			tensors[i], err = outputs[i].conform(t, t.Shape[0])
			if err != nil {
				m.Fail(answer.From, answer.To, fmt.Sprintf("output %q of the model's reply %v", t.Name, err))
			}
		}
		return tensors
	}
	scores.tensors = widenAll(scores.tensors)
	scores.answers = slices.Clone(scores.answers)
	for row, answers := range scores.answers {
		scores.answers[row] = nil
		for _, tensors := range answers {
			scores.answers[row] = append(scores.answers[row], widenAll(tensors))
		}
	}
	if err := scores.parseArrays(); err != nil {
		m.Fail(answer.From, answer.To, err.Error())
	}
	answer.Scores = &scores
}

func (s *Scores) areOf(outputs []output) bool {
	return len(s.outputs) == 0 || &s.outputs[0] == &outputs[0]
}

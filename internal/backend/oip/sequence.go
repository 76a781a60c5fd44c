package oip

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/model"
)

const (
	sequenceIDKey, sequenceStartKey, sequenceEndKey = "sequence_id", "sequence_start", "sequence_end"
	// endWithin bounds the request that frees the slot of a sequence that has failed.
	endWithin = time.Second
)

// sequence is one row, on its way step by step. Each try has a new id, and so a state of its own.
type sequence struct {
	*replica
	inputs []model.Tensor
	id     string
	reply  model.Reply
}

// inferSequence keeps to one connection, and so to one server behind a balancer.
func (r *replica) inferSequence(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if inputs[0].Shape[0] != 1 {
		return model.Reply{}, fmt.Errorf("%w: a call takes one sequence", model.ErrTooLarge)
	}
	if reason := whyNoSequence(inputs); reason != "" {
		return model.Reply{Failures: []model.Failure{{Reason: reason}}}, nil
	}
	s := &sequence{replica: r, inputs: inputs, id: newSequenceID(r.model.layout.Sequence.IDType)}
	err := r.onOneConnection(ctx, func(infer inferFunc) error { return s.run(ctx, infer) })
	return s.reply, r.explain(err)
}

func whyNoSequence(inputs []model.Tensor) string {
	first := inputs[0]
	for _, t := range inputs {
		if t.Shape[1] != first.Shape[1] {
			return fmt.Sprintf("input %q has %d steps, and %q has %d; give each input a list of as many",
				first.Name, first.Shape[1], t.Name, t.Shape[1])
		}
	}
	if first.Shape[1] == 0 {
		return "the sequence has no steps"
	}
	return ""
}

// newSequenceID is JSON. It is random, so that workers need not agree, and never zero.
func newSequenceID(t model.DataType) string {
	limit := int64(1) << 53
	if t.Size() == 4 {
		limit = math.MaxInt32
	}
	id := strconv.FormatInt(1+rand.Int64N(limit), 10)
	if t == model.Bytes {
		return strconv.Quote(id)
	}
	return id
}

func (s *sequence) run(ctx context.Context, infer inferFunc) error {
	last := s.inputs[0].Shape[1] - 1
	for step := 0; step <= last; step++ {
		answer, err := infer(ctx, s.request(step, step == 0, step == last))
		if err == nil {
			err = s.add(step, answer)
		}
		if err != nil && step < last {
			// The server would else hold the slot until the sequence has been idle for long enough.
			ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), endWithin)
			_, _ = infer(ending, s.request(0, false, true))
			cancel()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) request(step int, isStart, isEnd bool) request {
	var steps []model.Tensor
	for _, t := range s.inputs {
		t.Shape = t.Shape[1:]
		steps = append(steps, t)
	}
	inputs := rowOf(steps, step)
	for i := range inputs {
		if len(inputs[i].Shape) == 1 {
			inputs[i].Shape = []int{1, 1}
		}
	}
	r := s.prepare(inputs)
	r.dialect = new(*r.dialect)
	r.dialect.params = append(slices.Clip(r.dialect.params),
		remote.Param{Key: sequenceIDKey, Value: s.id},
		remote.Param{Key: sequenceStartKey, Value: strconv.FormatBool(isStart)},
		remote.Param{Key: sequenceEndKey, Value: strconv.FormatBool(isEnd)})
	return r
}

// add appends a step to each output's list.
func (s *sequence) add(step int, answer response) error {
	s.reply.Version = answer.version
	outputs := s.restore(answer.outputs)
	for i, declared := range s.model.layout.Outputs {
		at := slices.IndexFunc(outputs, func(t model.Tensor) bool { return t.Name == declared.Name })
		if at < 0 || len(outputs[at].Shape) == 0 {
			return remote.Mismatch("the reply to step %d lacks output %q", step+1, declared.Name)
		}
		t := outputs[at]
		// The first axis, of one row, becomes that of the steps.
		t.Shape = t.Shape[:min(len(t.Shape), len(declared.Shape))]
		if step == 0 {
			s.reply.Outputs = append(s.reply.Outputs, rowaxis.NewList(t))
		}
		if !rowaxis.AppendItem(&s.reply.Outputs[i], t) {
			return remote.Mismatch("output %q has another shape or type in step %d than in the first", t.Name, step+1)
		}
	}
	return nil
}

//go:build cgo

package onnx

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// Converters declare shapes that their graphs do not give. So a trial on made-up rows
// decides the shapes of the outputs.

const (
	trialRows    = 2
	trialTimeout = time.Minute
	// A size that the model leaves open is tried with each of these.
	shortLength, longLength = 5, 7
)

// correctOutputs leaves them to the first real reply if the model takes no made-up row.
func (s *session) correctOutputs() {
	short, err := s.try(shortLength)
	long := short
	if err == nil && slices.ContainsFunc(s.spec.Inputs, hasOpenSize) {
		long, err = s.try(longLength)
	}
	if err != nil {
		if !slices.ContainsFunc(s.spec.Outputs, hasOpenSize) {
			s.spec.Outputs = nil
		}
		return
	}
	for i := range s.spec.Outputs {
		out := &s.spec.Outputs[i]
		a, b := short.Outputs[i].Shape, long.Outputs[i].Shape
		if len(a) == 0 || len(a) != len(b) || agrees(out.Shape, a[1:]) && agrees(out.Shape, b[1:]) {
			continue
		}
		out.Shape = slices.Clone(a[1:])
		for axis := range out.Shape {
			if a[axis+1] != b[axis+1] {
				out.Shape[axis] = -1
			}
		}
	}
}

func hasOpenSize(t model.TensorSpec) bool { return slices.Contains(t.Shape, -1) }

func agrees(declared, real []int) bool {
	return slices.EqualFunc(declared, real, func(d, r int) bool { return d == r || d == -1 })
}

// try has a Finder of its own, as made-up rows may not show how real ones are laid out.
func (s *session) try(length int) (model.Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	var inputs []model.Tensor
	for _, in := range s.spec.Inputs {
		inputs = append(inputs, ones(in, min(trialRows, cmp.Or(s.spec.MaxBatchSize, trialRows)), length))
	}
	if s.oneRow {
		return s.call(ctx, inputs)
	}
	return new(rowaxis.Finder).Infer(ctx, inputs, s.call)
}

func ones(in model.TensorSpec, rows, length int) model.Tensor {
	t := model.Tensor{Name: in.Name, Type: in.Type, Shape: []int{rows}}
	count := rows
	for _, size := range in.Shape {
		if size < 0 {
			size = length
		}
		t.Shape = append(t.Shape, size)
		count *= size
	}
	if in.Type == model.Text {
		return model.NewTextTensor(in.Name, slices.Repeat([]string{"1"}, count), t.Shape...)
	}
	one := make([]byte, in.Type.Size())
	number.Int(1).Store(in.Type, one)
	t.Data = slices.Repeat(one, count)
	return t
}

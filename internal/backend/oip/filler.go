package oip

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/model"
)

// pandas makes floats of a text column in which every value is NaN, and scikit-learn's
// encoders then fail. A row's fate must not depend on its batch, so such a call is
// repeated with one more row, which has a text from an earlier call.

// fillers has one text of each column, as JSON, by the column's name.
type fillers struct{ sync.Map }

func (f *fillers) infer(ctx context.Context, inputs []model.Tensor, call rowaxis.Call) (model.Reply, error) {
	reply, err := call(ctx, inputs)
	if err == nil {
		f.learn(inputs)
		return reply, nil
	}
	filled := f.withFiller(inputs)
	if filled == nil || ctx.Err() != nil {
		return reply, err
	}
	reply, err = call(ctx, filled)
	for i, t := range reply.Outputs {
		reply.Outputs[i] = rowaxis.WithoutLastRow(t)
	}
	return reply, err
}

func (f *fillers) learn(inputs []model.Tensor) {
	for _, t := range inputs {
		if _, isKnown := f.Load(t.Name); isKnown || t.Type != model.JSON {
			continue
		}
		for i := range valueCount(t) {
			if bytes.HasPrefix(t.Bytes(i), []byte(`"`)) {
				f.Store(t.Name, bytes.Clone(t.Bytes(i)))
				break
			}
		}
	}
}

// withFiller adds a copy of the first row, with texts in those columns. It is nil if there are none.
func (f *fillers) withFiller(inputs []model.Tensor) (filled []model.Tensor) {
	isNeeded := false
	for _, t := range inputs {
		rows := t.Shape[0]
		text, isKnown := f.Load(t.Name)
		first := t.Data[:len(t.Data)/rows]
		switch {
		case isKnown && string(t.Data) == string(bytes.Repeat([]byte("NaN"), rows)):
			isNeeded = true
			first = text.([]byte)
		case t.Type.Size() == 0:
			first = t.Bytes(0)
		}
		t.Shape = []int{rows + 1}
		t.Data = slices.Concat(t.Data, first)
		if t.Type.Size() == 0 {
			t.Offsets = append(slices.Clip(t.Offsets), len(t.Data))
		}
		filled = append(filled, t)
	}
	if !isNeeded {
		return nil
	}
	return filled
}

package text

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/volley-inference/volley/internal/backend/text/tokenize"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// inputValues gives each input that a transformer may have, at a place in a text.
var inputValues = map[string]func(e tokenize.Encoding, place int) int64{
	TokensInput:      func(e tokenize.Encoding, place int) int64 { return e.IDs[place] },
	"attention_mask": func(tokenize.Encoding, int) int64 { return 1 },
	"token_type_ids": func(e tokenize.Encoding, place int) int64 { return e.Types[place] },
	"position_ids":   func(_ tokenize.Encoding, place int) int64 { return int64(place) },
}

func madeUp(length int) tokenize.Encoding {
	return tokenize.Encoding{IDs: make([]int64, length), Types: make([]int64, length)}
}

func checkInputs(inputs []model.TensorSpec) error {
	for _, in := range inputs {
		switch {
		case inputValues[in.Name] == nil:
			return fmt.Errorf("the ONNX model has the input %q, and a text gives only %s",
				in.Name, errtext.List(slices.Sorted(maps.Keys(inputValues))))
		case !slices.Equal(in.Shape, []int{-1}) || in.Type != model.Int64 && in.Type != model.Int32:
			return fmt.Errorf("input %q of the ONNX model is %s %v; export it with integers, and with "+
				"open axes for the batch and the tokens", in.Name, in.Type, in.Shape)
		}
	}
	return nil
}

// feed takes rows of one length. Those of none are given one token, as their outputs are not used.
func feed(inputs []model.TensorSpec, rows []tokenize.Encoding) (fed []model.Tensor) {
	for _, in := range inputs {
		valueOf := inputValues[in.Name]
		t := model.Tensor{Name: in.Name, Type: in.Type, Shape: []int{len(rows), max(1, len(rows[0].IDs))}}
		for _, e := range rows {
			if len(e.IDs) == 0 {
				e = madeUp(1)
			}
			for place := range e.IDs {
				t.Data, _ = number.Int(valueOf(e, place)).Append(t.Data, in.Type)
			}
		}
		fed = append(fed, t)
	}
	return fed
}

// The lengths of two made-up texts, which show whether an output has an axis of tokens.
const shortTrial, longTrial = 3, 5

// chooseOutputs goes by what the graph gives, whatever it declares.
func (m *Model) chooseOutputs(options Options) error {
	try := func(length int) ([]model.Tensor, error) {
		return m.score(context.Background(), []tokenize.Encoding{madeUp(length)})
	}
	short, shortErr := try(shortTrial)
	long, longErr := try(longTrial)
	if err := cmp.Or(shortErr, longErr); err != nil {
		return fmt.Errorf("the ONNX model fails on a short text: %w", err)
	}
	var outputs []model.TensorSpec
	for i, t := range short {
		spec := model.TensorSpec{Name: t.Name, Type: t.Type, Shape: slices.Clone(t.Shape[1:])}
		if len(spec.Shape) > 0 && spec.Shape[0] != long[i].Shape[1] {
			spec.Shape[0] = anyLength
		}
		outputs = append(outputs, spec)
	}

	var err error
	m.embedding, err = findEmbedding(outputs, m.settings, options)
	switch {
	case err != nil:
		return err
	case m.embedding == nil:
		m.spec.Outputs = outputs
		return m.chooseActivation()
	case options.Chunk > 0:
		return m.planChunks(options)
	}
	m.spec.Outputs = []model.TensorSpec{m.embedding.spec}
	return nil
}

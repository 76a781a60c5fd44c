// Package angel scores the LR, FM and DeepFM models that Angel saves, in process.
package angel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// GraphFile marks a folder as an Angel model.
const GraphFile = "graph.json"

// Outputs are those of every Angel model, here or on a server.
func Outputs() []model.TensorSpec {
	return []model.TensorSpec{
		{Name: "pred", Type: model.Float64}, {Name: "proba", Type: model.Float64},
		{Name: "predLabel", Type: model.Float64},
	}
}

// Model is a loaded Angel model.
type Model struct {
	spec       model.Spec
	layers     []layer
	classifies bool
}

// Load reads one version's folder.
func Load(folder fs.FS) (*Model, error) {
	data, err := readLimited(folder, GraphFile)
	if err != nil {
		return nil, err
	}
	var graph graphFile
	if err := json.Unmarshal(data, &graph); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", GraphFile, err)
	}
	loss := slices.IndexFunc(graph.Layers, func(s layerSpec) bool {
		return strings.HasSuffix(strings.ToLower(s.Type), "losslayer")
	})
	if loss < 0 || len(graph.Layers) > maxLayers {
		return nil, fmt.Errorf("%s has no loss layer, or more than %d layers", GraphFile, maxLayers)
	}
	function := graph.Layers[loss].Loss
	m := &Model{classifies: function == "logloss" || function == "hingeloss"}
	if !m.classifies && function != "l2loss" && function != "huberloss" {
		return nil, fmt.Errorf("%s: the loss %q is not supported; log, hinge, L2 and Huber are", GraphFile, function)
	}

	input := model.TensorSpec{Name: "features", Type: model.Float32, Sparse: true, Shape: []int{-1}}
	l := &loader{
		folder: folder,
		specs:  graph.Layers,
		built:  map[string]int{},
		bits:   32,
		round:  func(x float64) float64 { return float64(float32(x)) },
	}
	if strings.Contains(graph.Model.ModelType, "DOUBLE") {
		input.Type, l.bits, l.round = model.Float64, 64, func(x float64) float64 { return x }
	}
	if graph.Data.IndexRange > 0 {
		input.Shape[0] = int(graph.Data.IndexRange)
	}
	last, err := l.build(graph.Layers[loss].Input, 0)
	if err != nil {
		return nil, err
	}
	if l.layers[last].size != 1 || l.layers[last].factors > 0 {
		return nil, errors.New("its last layer gives several values, which is not supported")
	}
	input.Entries = l.entries
	m.layers = l.layers
	m.spec = model.Spec{Inputs: []model.TensorSpec{input}, Outputs: Outputs()}
	return m, nil
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// Infer implements model.Model.
func (m *Model) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	t := inputs[0]
	values := number.Floats(inputs[0])
	rows := t.Shape[0]
	pred := make([]float64, rows)
	proba := make([]float64, rows)
	label := make([]float64, rows)
	outputs := make([][]float64, len(m.layers))
	var arguments [][]float64
	for i := range rows {
		r := row{t.Keys[t.Offsets[i]:t.Offsets[i+1]], values[t.Offsets[i]:t.Offsets[i+1]]}
		for at, l := range m.layers {
			arguments = arguments[:0]
			for _, input := range l.inputs {
				arguments = append(arguments, outputs[input])
			}
			outputs[at] = l.forward(r, arguments)
		}
		pred[i] = outputs[len(outputs)-1][0]
		proba[i] = math.NaN()
		label[i] = pred[i]
		if m.classifies {
			proba[i] = sigmoid(pred[i])
			label[i] = -1
			if pred[i] > 0 {
				label[i] = 1
			}
		}
	}
	return model.Reply{Outputs: []model.Tensor{
		model.NewTensor("pred", pred), model.NewTensor("proba", proba), model.NewTensor("predLabel", label),
	}}, nil
}

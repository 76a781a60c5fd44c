// Package xgboost scores XGBoost's tree models in process, in pure Go.
package xgboost

import (
	"context"
	"fmt"
	"math"

	"github.com/volley-inference/volley/internal/backend/trees"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

const (
	outputName  = "prediction"
	maxFeatures = 1 << 22
	maxOutputs  = 1 << 16
)

// Trees chooses the trees of a model that stopped early. The zero value follows
// the interface that saved it.
type Trees string

// The choices of Trees.
const (
	AllTrees  Trees = "all"
	BestTrees Trees = "best"
)

// Model is a loaded XGBoost model.
type Model struct {
	// Notes are what a user should know about how the model will be scored.
	Notes []string

	spec          model.Spec
	forest        *trees.Forest[float32]
	objective     objective
	objectiveName string
	missing       float32
}

// Load reads a model that was saved as JSON or UBJSON.
func Load(data []byte, choice Trees) (*Model, error) {
	if choice != "" && choice != AllTrees && choice != BestTrees {
		return nil, fmt.Errorf("%s is %q; use all or best", setting.Trees, choice)
	}
	file, err := parseFile(data)
	if err != nil {
		return nil, err
	}
	ensemble, err := file.Learner.Booster.ensemble()
	if err != nil {
		return nil, err
	}
	m := &Model{missing: file.missing(), objectiveName: file.Learner.Objective.Name}
	if !math.IsNaN(float64(m.missing)) {
		m.Notes = append(m.Notes, fmt.Sprintf("%v counts as missing, as the model file says", m.missing))
	}
	m.objective, err = file.objective()
	if err != nil {
		return nil, err
	}
	if err := m.loadForest(file, ensemble, choice); err != nil {
		return nil, err
	}
	features, notes, err := file.features(ensemble.Categories.Features)
	if err != nil {
		return nil, err
	}
	m.Notes = append(m.Notes, notes...)

	output := model.TensorSpec{Name: outputName, Type: model.Float32}
	if m.forest.Outputs() > 1 && !m.objective.picksClass {
		output.Shape = []int{m.forest.Outputs()}
	}
	m.spec = model.Spec{
		Inputs: []model.TensorSpec{{
			Name:     "features",
			Type:     model.Float32,
			Shape:    []int{len(features)},
			Features: features,
		}},
		Outputs: []model.TensorSpec{output},
	}
	return m, nil
}

func (m *Model) loadForest(file *modelFile, e *ensemble, choice Trees) error {
	parameters := file.Learner.Parameters
	outputs := max(1, parameters.Classes, parameters.Targets)
	if parameters.Features < 1 || parameters.Features > maxFeatures || outputs > maxOutputs {
		return fmt.Errorf("it has %d features and %d outputs; the limits are 1 to %d and %d",
			parameters.Features, outputs, maxFeatures, maxOutputs)
	}
	base, err := m.objective.baseMargins(parameters.BaseScore, outputs)
	if err != nil {
		return err
	}
	count, note, err := file.treesInUse(e, outputs, choice)
	if err != nil {
		return err
	}
	if note != "" {
		m.Notes = append(m.Notes, note)
	}
	converted, err := e.convert(count)
	if err != nil {
		return err
	}
	m.forest, err = trees.New(parameters.Features, base, converted)
	return err
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// PicksClass reports whether a prediction is a class, and not a score.
func (m *Model) PicksClass() bool { return m.objective.picksClass }

// Infer implements model.Model.
func (m *Model) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	rows := inputs[0].Shape[0]
	outputs := m.forest.Outputs()
	predictions := m.forest.Predict(withNaN(model.Values[float32](inputs[0]), m.missing))
	if m.objective.transform != nil {
		m.objective.transform(predictions, outputs)
	}
	if m.objective.picksClass {
		for row := range rows {
			predictions[row] = predictions[row*outputs]
		}
		predictions = predictions[:rows]
	}
	shape := append([]int{rows}, m.spec.Outputs[0].Shape...)
	return model.Reply{Outputs: []model.Tensor{model.NewTensor(outputName, predictions, shape...)}}, nil
}

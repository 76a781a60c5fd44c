package xgboost

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/model"
)

// Classes implements added.Classifier. The file has no names for them.
func (m *Model) Classes() added.Classes {
	outputs := m.forest.Outputs()
	switch {
	case m.objectiveName == "multi:softprob":
		return added.Classes{Count: outputs, Probabilities: outputName}
	case m.objectiveName == "multi:softmax":
		return added.Classes{Count: outputs, Label: outputName}
	case outputs > 1:
		return added.Classes{WhyNone: fmt.Sprintf("it has %d targets", outputs)}
	case m.objectiveName == "binary:logistic", m.objectiveName == "reg:logistic":
		return added.Classes{Count: 2, Probabilities: outputName}
	case m.objectiveName == "binary:hinge":
		return added.Classes{Count: 2, Label: outputName}
	}
	return added.Classes{WhyNone: "its objective is " + m.objectiveName}
}

// Contributions implements added.Explainer, with the shape of pred_contribs.
func (m *Model) Contributions() (model.TensorSpec, error) {
	spec := model.TensorSpec{Type: model.Float32, Shape: []int{m.spec.Inputs[0].Shape[0] + 1}}
	spec.Features = m.spec.Inputs[0].Features
	if outputs := m.forest.Outputs(); outputs > 1 {
		spec.Shape = []int{outputs, spec.Shape[0]}
	}
	return spec, m.forest.CanExplain()
}

// Explain implements added.Explainer.
func (m *Model) Explain(_ context.Context, inputs []model.Tensor) ([]float64, error) {
	ownerOf := make([]int, inputs[0].Shape[1])
	for feature := range ownerOf {
		ownerOf[feature] = feature
	}
	return m.forest.Explain(withNaN(model.Values[float32](inputs[0]), m.missing), ownerOf, len(ownerOf)), nil
}

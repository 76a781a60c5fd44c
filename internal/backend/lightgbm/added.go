package lightgbm

import (
	"cmp"
	"context"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/model"
)

// Classes implements added.Classifier. The file has no names for them.
func (m *Model) Classes() added.Classes {
	switch m.objective {
	case "binary", "cross_entropy", "multiclass", "multiclassova":
		return added.Classes{Count: max(2, m.forest.Outputs()), Probabilities: outputName}
	}
	return added.Classes{WhyNone: "its objective is " + cmp.Or(m.objective, "custom")}
}

// Contributions implements added.Explainer. pred_contrib puts those of all classes in one list.
func (m *Model) Contributions() (model.TensorSpec, error) {
	width := m.forest.Outputs() * (m.spec.Inputs[0].Shape[0] + 1)
	spec := model.TensorSpec{Type: model.Float64, Shape: []int{width}, Features: m.spec.Inputs[0].Features}
	return spec, m.forest.CanExplain()
}

// Explain implements added.Explainer.
func (m *Model) Explain(_ context.Context, inputs []model.Tensor) ([]float64, error) {
	features := inputs[0].Shape[1]
	ownerOf := make([]int, len(m.columns))
	for i, c := range m.columns {
		ownerOf[i] = c.feature
	}
	contributions := m.forest.Explain(m.rank(nil, model.Values[float64](inputs[0]), features), ownerOf, features)
	// pred_contrib leaves this out, and so adds up to many times a forest's score.
	for i := range contributions {
		contributions[i] /= m.divisor
	}
	return contributions, nil
}

package xgboost

import (
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/format/laxjson"
)

// missing is the value that the model was trained to take for missing, besides NaN. Only
// the scikit-learn interface of 1.7 stores it. It is NaN if there is none.
func (f *modelFile) missing() float32 {
	settings := struct{ Missing laxjson.Float32 }{laxjson.Float32(math.NaN())}
	if laxjson.Unmarshal([]byte(f.Learner.Attributes["scikit_learn"]), &settings) != nil {
		return float32(math.NaN())
	}
	return float32(settings.Missing)
}

// withNaN leaves the values as they are, and copies them if any is missing.
func withNaN(values []float32, missing float32) []float32 {
	if math.IsNaN(float64(missing)) || !slices.Contains(values, missing) {
		return values
	}
	values = slices.Clone(values)
	for i, value := range values {
		if value == missing {
			values[i] = float32(math.NaN())
		}
	}
	return values
}

// TakeForMissing is for an estimator that knows the value, which its file does not.
func (m *Model) TakeForMissing(value float32) { m.missing = value }

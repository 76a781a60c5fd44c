// Package floats reads tensors whose floats may have either width.
package floats

import "github.com/volley-inference/volley/model"

// Of returns the values of a Float32 or Float64 tensor.
func Of(t model.Tensor) []float64 {
	if t.Type == model.Float64 {
		return model.Values[float64](t)
	}
	values := make([]float64, len(t.Data)/4)
	for i, value := range model.Values[float32](t) {
		values[i] = float64(value)
	}
	return values
}

// Package angeltest holds the cases that the in-process and the served models share.
package angeltest

import (
	"encoding/json"
	"math"
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// WantScores sends a model the cases.json of a folder, as one batch.
func WantScores(t *testing.T, m model.Model, folder string) {
	t.Helper()
	var cases []struct {
		Keys   []int64
		Values []float32
		Pred   float64
	}
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, filepath.Join(folder, "cases.json")), &cases))
	var values []float32
	keys, offsets := []int64{}, []int{0}
	for _, c := range cases {
		keys = append(keys, c.Keys...)
		values = append(values, c.Values...)
		offsets = append(offsets, len(keys))
	}
	input := model.NewTensor("features", values, len(cases), m.Spec().Inputs[0].Shape[0])
	input.Keys = keys
	input.Offsets = offsets
	reply, err := m.Infer(t.Context(), []model.Tensor{input})
	testkit.Must(t, err)
	for row, c := range cases {
		for i, want := range []float64{c.Pred, 1 / (1 + math.Exp(-c.Pred)), math.Copysign(1, c.Pred)} {
			if got := model.Values[float64](reply.Outputs[i])[row]; !(math.Abs(got-want) <= 1e-5) {
				t.Errorf("%s, row %d: %s is %v, want %v", folder, row, reply.Outputs[i].Name, got, want)
			}
		}
	}
}

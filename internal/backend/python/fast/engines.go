package fast

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/lightgbm"
	"github.com/volley-inference/volley/internal/backend/trees"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/model"
)

// engine gives the raw scores of each row, or for each of them what each feature adds and then the bias.
type engine interface {
	score(m *Matrix) []float64
	explain(m *Matrix, visit func(row []float64))
}

func newEngine(plan LastPlan, parts [][]byte) (engine, error) {
	switch plan.Kind {
	case "xgboost":
		loaded, err := xgboost.Load(parts[0], xgboost.AllTrees)
		if err == nil && plan.Missing != nil {
			loaded.TakeForMissing(*plan.Missing)
		}
		return booster[float32]{loaded, plan.Width, float32(math.NaN())}, err
	case "lightgbm":
		loaded, err := lightgbm.Load(parts[0])
		return booster[float64]{loaded, plan.Width, 0}, err
	case "trees":
		return newForest(plan, parts)
	case "linear":
		return linear{view[float64](parts[0], model.Float64), plan.Base}, nil
	}
	return nil, fmt.Errorf("%q is no kind of step", plan.Kind)
}

// booster is a model in its library's own format.
type booster[T float32 | float64] struct {
	model interface {
		model.Model
		added.Explainer
	}
	width int
	// absent is what it reads where a sparse matrix has no value.
	absent T
}

func (b booster[T]) inputs(rows []T) []model.Tensor {
	return []model.Tensor{model.NewTensor("", rows, len(rows)/b.width, b.width)}
}

func (b booster[T]) score(m *Matrix) (scores []float64) {
	inBlocks(m, b.width, b.absent, func(rows []T) {
		reply, _ := b.model.Infer(context.Background(), b.inputs(rows))
		for _, score := range model.Values[T](reply.Outputs[0]) {
			scores = append(scores, float64(score))
		}
	})
	return scores
}

func (b booster[T]) explain(m *Matrix, visit func([]float64)) {
	inBlocks(m, b.width, b.absent, func(rows []T) {
		all, _ := b.model.Explain(context.Background(), b.inputs(rows))
		for row := range slices.Chunk(all, b.width+1) {
			visit(row)
		}
	})
}

// forest is trees of scikit-learn.
type forest struct {
	*trees.Forest[float64]
	width   int
	divisor float64
}

// newForest takes an array for each field of the nodes, with those of all trees.
func newForest(plan LastPlan, parts [][]byte) (engine, error) {
	left := view[int32](parts[0], model.Int32)
	right := view[int32](parts[1], model.Int32)
	features := view[int32](parts[2], model.Int32)
	thresholds := view[float32](parts[3], model.Float32)
	missingLeft := view[bool](parts[4], model.Bool)
	covers := view[float64](parts[5], model.Float64)
	values := view[float64](parts[6], model.Float64)
	perNode := len(values) / len(left)

	all := make([]trees.Tree, len(plan.Sizes))
	at := 0
	for i, size := range plan.Sizes {
		t := &all[i]
		t.Output = i * perNode % len(plan.Base)
		t.Nodes = make([]trees.Node, size)
		if perNode > 1 {
			t.Values = values[at*perNode:][:size*perNode]
		}
		for n := range t.Nodes {
			t.Nodes[n] = trees.Node{
				Leaf:        left[at] < 0,
				Value:       values[at*perNode],
				Cover:       covers[at],
				Feature:     int(features[at]),
				Left:        int(left[at]),
				Right:       int(right[at]),
				MissingLeft: missingLeft[at],
				Threshold:   thresholds[at],
			}
			at++
		}
	}
	laidOut, err := trees.New(plan.Width, plan.Base, all)
	return forest{laidOut, plan.Width, plan.Divisor}, err
}

func (f forest) score(m *Matrix) (scores []float64) {
	inBlocks(m, f.width, 0, func(rows []float32) { scores = append(scores, f.Predict(rows)...) })
	return f.divide(scores)
}

func (f forest) explain(m *Matrix, visit func([]float64)) {
	inBlocks(m, f.width, 0, func(rows []float32) {
		for row := range slices.Chunk(f.Explain(rows, counting[int](f.width), f.width), f.width+1) {
			visit(f.divide(row))
		}
	})
}

func (f forest) divide(sums []float64) []float64 {
	for i := range sums {
		sums[i] /= f.divisor
	}
	return sums
}

// linear has each feature's weights side by side, one for each score.
type linear struct{ weights, base []float64 }

func (l linear) score(m *Matrix) []float64 {
	count := len(l.base)
	scores := make([]float64, 0, m.Rows()*count)
	for row := range m.Rows() {
		features, values := m.row(row)
		for output, base := range l.base {
			sum := 0.0
			for at, feature := range features {
				sum += values[at] * l.weights[int(feature)*count+output]
			}
			scores = append(scores, sum+base)
		}
	}
	return scores
}

func (l linear) explain(m *Matrix, visit func([]float64)) {
	count := len(l.base)
	terms := make([]float64, len(l.weights)/count+1)
	for row := range m.Rows() {
		features, values := m.row(row)
		for output, base := range l.base {
			clear(terms)
			for at, feature := range features {
				terms[feature] += values[at] * l.weights[int(feature)*count+output]
			}
			terms[len(terms)-1] = base
			visit(terms)
		}
	}
}

// Package lightgbm scores LightGBM's text models in process, in pure Go.
package lightgbm

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/volley-inference/volley/internal/backend/trees"
	"github.com/volley-inference/volley/model"
)

const (
	outputName              = "prediction"
	maxFeatures, maxOutputs = 1 << 22, 1 << 16
)

// Model is a loaded LightGBM model.
type Model struct {
	spec      model.Spec
	columns   []column
	forest    *trees.Forest[float64]
	objective string
	transform func(row []float64)
	// divisor averages the trees of a random forest.
	divisor float64
	// ranks has room to encode rows in.
	ranks sync.Pool
}

// Load reads what Booster.save_model writes. listed names the features whose
// categories the user gives.
func Load(data []byte, listed ...string) (*Model, error) {
	file, err := parseFile(string(data))
	if err != nil {
		return nil, err
	}
	header := &reader{section: file.header}
	count := header.int("max_feature_idx") + 1
	outputs := header.int("num_tree_per_iteration")
	if sizes := header.ints("tree_sizes", -1); header.err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", header.err)
	} else if len(sizes) != len(file.trees) && len(sizes) > 0 {
		return nil, fmt.Errorf("it is damaged: it has %d trees, and its header counts %d", len(file.trees), len(sizes))
	}
	if count < 1 || count > maxFeatures || outputs < 1 || outputs > maxOutputs {
		return nil, fmt.Errorf("it has %d features and %d outputs; the limits are 1 to %d and %d",
			count, outputs, maxFeatures, maxOutputs)
	}
	m := &Model{divisor: 1}
	m.ranks.New = func() any { return new([]float32) }
	if _, averages := file.header["average_output"]; averages {
		m.divisor = float64(max(1, len(file.trees)/outputs))
	}
	m.objective, _, _ = strings.Cut(file.header["objective"], " ")
	m.transform, err = transformFor(file.header["objective"])
	if err != nil {
		return nil, err
	}
	if err := m.loadForest(file.trees, count, outputs); err != nil {
		return nil, err
	}
	input := model.TensorSpec{Name: "features", Type: model.Float64, Shape: []int{count}}
	output := model.TensorSpec{Name: outputName, Type: model.Float64}
	if outputs > 1 {
		output.Shape = []int{outputs}
	}
	input.Features, err = file.features(count, listed)
	m.spec = model.Spec{Inputs: []model.TensorSpec{input}, Outputs: []model.TensorSpec{output}}
	return m, err
}

func (m *Model) loadForest(sections []section, features, outputs int) (err error) {
	c := converter{features: features, index: map[columnKey]int{}}
	// A forest of single leaves still needs a column to count its rows by.
	c.columnFor(columnKey{})
	for i, tree := range sections {
		if err := c.add(tree, i%outputs); err != nil {
			return fmt.Errorf("tree %d: %w", i, err)
		}
	}
	if err := c.rankThresholds(); err != nil {
		return err
	}
	m.columns = c.columns
	m.forest, err = trees.New(len(c.columns), make([]float64, outputs), c.trees)
	return err
}

func transformFor(objective string) (func([]float64), error) {
	each := func(f func(float64) float64) (func([]float64), error) {
		return func(row []float64) {
			for i := range row {
				row[i] = f(row[i])
			}
		}, nil
	}
	words := append(strings.Fields(objective), "")
	slope := 1.0
	for _, word := range words {
		if text, ok := strings.CutPrefix(word, "sigmoid:"); ok {
			var err error
			slope, err = strconv.ParseFloat(text, 64)
			if err != nil {
				return nil, fmt.Errorf("its objective, %.80q, is damaged", objective)
			}
		}
	}
	switch words[0] {
	case "", "custom", "regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg":
		if slices.Contains(words, "sqrt") {
			return each(func(x float64) float64 { return x * math.Abs(x) })
		}
		return func([]float64) {}, nil
	case "poisson", "gamma", "tweedie":
		return each(math.Exp)
	case "binary", "multiclassova", "cross_entropy":
		return each(func(x float64) float64 { return 1 / (1 + math.Exp(-slope*x)) })
	case "cross_entropy_lambda":
		return each(func(x float64) float64 { return math.Log1p(math.Exp(x)) })
	case "multiclass":
		return softmax, nil
	}
	return nil, fmt.Errorf("its objective, %.80q, is not supported", words[0])
}

func softmax(row []float64) {
	most, sum := slices.Max(row), 0.0
	for i := range row {
		row[i] = math.Exp(row[i] - most)
		sum += row[i]
	}
	for i := range row {
		row[i] /= sum
	}
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// Infer implements model.Model.
func (m *Model) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	rows := inputs[0].Shape[0]
	predictions := m.predict(model.Values[float64](inputs[0]), inputs[0].Shape[1])
	for i := range predictions {
		predictions[i] /= m.divisor
	}
	for row := range slices.Chunk(predictions, m.forest.Outputs()) {
		m.transform(row)
	}
	shape := append([]int{rows}, m.spec.Outputs[0].Shape...)
	return model.Reply{Outputs: []model.Tensor{model.NewTensor(outputName, predictions, shape...)}}, nil
}

// predict ranks a few rows at a time, which then stay in the processor's cache.
func (m *Model) predict(values []float64, features int) []float64 {
	const partRows = 4 * rankRows
	room := m.ranks.Get().(*[]float32)
	defer m.ranks.Put(room)
	predictions := make([]float64, 0, len(values)/features*m.forest.Outputs())
	for part := range slices.Chunk(values, partRows*features) {
		*room = m.rank(*room, part, features)
		predictions = append(predictions, m.forest.Predict(*room)...)
	}
	return predictions
}

// rank gives the rows as the forest takes them, in the memory of room.
func (m *Model) rank(room []float32, values []float64, features int) []float32 {
	width := len(m.columns)
	size := len(values) / features * width
	room = slices.Grow(room[:0], size)[:size]
	ranks := room
	for rows := range slices.Chunk(values, rankRows*features) {
		for i := range m.columns {
			m.columns[i].encode(ranks[i:], width, rows, features)
		}
		ranks = ranks[len(rows)/features*width:]
	}
	return room
}

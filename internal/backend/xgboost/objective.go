package xgboost

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/backend/trees"
)

// objective says how the sums of leaves relate to predictions.
type objective struct {
	// toMargin, if set, turns base_score into the value that the sums start at.
	toMargin func(float32) float32
	// transform, if set, turns the sums of rows with so many outputs into predictions, in place.
	transform func(sums []float32, outputs int)
	// picksClass leaves the row's one prediction in its first value.
	picksClass bool
}

var (
	logistic  = objective{toMargin: logit, transform: func(sums []float32, _ int) { trees.Sigmoid(sums) }}
	logLinear = objective{toMargin: logarithm, transform: each(exp)}
)

var objectives = map[string]objective{
	"reg:squarederror":     {},
	"reg:linear":           {},
	"reg:squaredlogerror":  {},
	"reg:pseudohubererror": {},
	"reg:absoluteerror":    {},
	"reg:quantileerror":    {},
	"reg:logistic":         logistic,
	"reg:gamma":            logLinear,
	"reg:tweedie":          logLinear,
	"binary:logistic":      logistic,
	"binary:logitraw":      {},
	"binary:hinge":         {transform: each(hinge)},
	"count:poisson":        logLinear,
	"survival:cox":         logLinear,
	"survival:aft":         logLinear,
	"multi:softprob":       {transform: byRow(softmax)},
	"multi:softmax":        {transform: byRow(pickClass), picksClass: true},
	"rank:pairwise":        {},
	"rank:ndcg":            {},
	"rank:map":             {},
}

func (f *modelFile) objective() (objective, error) {
	name := f.Learner.Objective.Name
	o, known := objectives[name]
	if !known {
		return o, fmt.Errorf("its objective, %q, is not supported; these are: %s",
			name, strings.Join(slices.Sorted(maps.Keys(objectives)), ", "))
	}
	// From 3.4 on, XGBoost keeps quantiles from crossing.
	if name == "reg:quantileerror" && !f.before(3, 4) {
		o.transform = byRow(slices.Sort[[]float32])
	}
	return o, nil
}

// baseMargins reads base_score, which is one number, or a list from 3.1 on.
func (o objective) baseMargins(baseScore string, outputs int) ([]float32, error) {
	var margins []float32
	for text := range strings.SplitSeq(strings.Trim(baseScore, "[]"), ",") {
		score, err := strconv.ParseFloat(strings.TrimSpace(text), 32)
		if err != nil {
			return nil, fmt.Errorf("its base_score is damaged: %w", err)
		}
		margin := float32(score)
		if o.toMargin != nil {
			margin = o.toMargin(margin)
		}
		margins = append(margins, margin)
	}
	if len(margins) == 1 {
		return slices.Repeat(margins, outputs), nil
	}
	if len(margins) != outputs {
		return nil, fmt.Errorf("its base_score has %d values for %d outputs", len(margins), outputs)
	}
	return margins, nil
}

func each(apply func(float32) float32) func([]float32, int) {
	return func(sums []float32, _ int) {
		for i, sum := range sums {
			sums[i] = apply(sum)
		}
	}
}

func byRow(apply func(row []float32)) func([]float32, int) {
	return func(sums []float32, outputs int) {
		for row := range slices.Chunk(sums, outputs) {
			apply(row)
		}
	}
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func logarithm(x float32) float32 { return float32(math.Log(float64(x))) }

// logit keeps clear of 0 and 1 by the same distance as XGBoost.
func logit(p float32) float32 {
	const margin = 1e-6
	return -logarithm(1/min(max(p, margin), 1-margin) - 1)
}

func hinge(x float32) float32 {
	if x > 0 {
		return 1
	}
	return 0
}

func softmax(row []float32) {
	highest, total := slices.Max(row), 0.0
	for i, value := range row {
		row[i] = exp(value - highest)
		total += float64(row[i])
	}
	for i := range row {
		row[i] /= float32(total)
	}
}

func pickClass(row []float32) { row[0] = float32(slices.Index(row, slices.Max(row))) }

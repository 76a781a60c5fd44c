package fast

import (
	"math"
	"slices"
)

// link appends what one row's raw scores come to.
type link func(out, raw []float64) []float64

// links are all that the libraries use. A step's own is the first that gives what Python does.
var links = []link{asTheyAre, bothClasses, bothBy(1), bothBy(2), softmax, sharesOfSigmoids, exponential}

func asTheyAre(out, raw []float64) []float64 { return append(out, raw...) }

func bothClasses(out, raw []float64) []float64 { return append(out, 1-raw[0], raw[0]) }

func bothBy(slope float64) link {
	return func(out, raw []float64) []float64 {
		second := sigmoid(slope * raw[0])
		return append(out, 1-second, second)
	}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func exponential(out, raw []float64) []float64 {
	for _, score := range raw {
		out = append(out, math.Exp(score))
	}
	return out
}

func softmax(out, raw []float64) []float64 {
	highest := slices.Max(raw)
	for _, score := range raw {
		out = append(out, math.Exp(score-highest))
	}
	toShares(out[len(out)-len(raw):])
	return out
}

func sharesOfSigmoids(out, raw []float64) []float64 {
	for _, score := range raw {
		out = append(out, sigmoid(score))
	}
	toShares(out[len(out)-len(raw):])
	return out
}

func toShares(values []float64) {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	for i := range values {
		values[i] /= sum
	}
}

// bothSides ranks two classes by the sign of a score, for a classifier with no probabilities.
func bothSides(out, raw []float64) []float64 { return append(out, -raw[0], raw[0]) }

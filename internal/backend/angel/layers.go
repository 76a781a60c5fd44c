package angel

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// row is one row's features, by ascending key.
type row struct {
	keys   []int64
	values []float64
}

// layer is one step of the graph. Its output has size values, or one vector of
// factors for each feature of the row.
type layer struct {
	size, factors int
	forward       func(r row, inputs [][]float64) []float64
	inputs        []int
}

const maxLayerSize = 1 << 20

func activation(name function) (func(float64) float64, error) {
	switch name {
	case "identity":
		return func(x float64) float64 { return x }, nil
	case "relu":
		return func(x float64) float64 { return max(x, 0) }, nil
	case "sigmoid":
		return sigmoid, nil
	case "tanh":
		return math.Tanh, nil
	}
	return nil, fmt.Errorf("its transfer function, %q, is not supported; identity, relu, sigmoid and tanh are", name)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// linear rounds where Angel does, and so gives its answers to the last digit.
func (l *loader) linear(spec layerSpec) (layer, error) {
	activate, err := activation(spec.Function)
	if err != nil {
		return layer{}, err
	}
	if spec.Size != 1 {
		return layer{}, fmt.Errorf("its outputdim is %d, and only 1 is supported", spec.Size)
	}
	weights := map[int64]float64{}
	keep := func(_ int, key int64, value float64) error {
		weights[key] = value
		return nil
	}
	if err := l.readMatrix(spec.Name+"_weight", 1, keep); err != nil {
		return layer{}, err
	}
	bias, err := l.readVector(spec.Name+"_bias", 1)
	round := l.round
	return layer{size: 1, forward: func(r row, _ [][]float64) []float64 {
		sum := 0.0
		for i, key := range r.keys {
			sum += round(weights[key] * r.values[i])
		}
		return []float64{activate(round(round(sum) + bias[0]))}
	}}, err
}

func (l *loader) embedding(spec layerSpec) (layer, error) {
	factors := spec.Factors
	if factors < 1 || factors > 4096 || spec.Size < 0 || spec.Size > maxLayerSize {
		return layer{}, errors.New("its numfactors or outputdim is out of range")
	}
	starts := map[int64]int{}
	var vectors []float64
	err := l.readMatrix(spec.Name+"_embedding", factors, func(factor int, key int64, value float64) error {
		if _, known := starts[key]; !known {
			starts[key] = len(vectors)
			vectors = append(vectors, make([]float64, factors)...)
			if len(vectors) > maxWeights {
				return fmt.Errorf("the model has more than %d weights", maxWeights)
			}
		}
		vectors[starts[key]+factor] = value
		return nil
	})
	return layer{size: spec.Size, factors: factors, forward: func(r row, _ [][]float64) []float64 {
		out := make([]float64, len(r.keys)*factors)
		for i, key := range r.keys {
			// A key that training never saw has a vector of zeros.
			if start, known := starts[key]; known {
				for f, value := range vectors[start : start+factors] {
					out[i*factors+f] = value * r.values[i]
				}
			}
		}
		return out
	}}, err
}

// cross is the FM term: the sum of the dot products of all pairs of vectors.
func cross(input layer) (layer, error) {
	factors := input.factors
	if factors == 0 {
		return layer{}, errors.New("its input is not an embedding")
	}
	return layer{size: 1, forward: func(_ row, inputs [][]float64) []float64 {
		before := make([]float64, factors)
		total := 0.0
		for vector := range slices.Chunk(inputs[0], factors) {
			for f, value := range vector {
				total += before[f] * value
				before[f] += value
			}
		}
		return []float64{total}
	}}, nil
}

func (l *loader) dense(name string, input layer, size int, function function) (layer, error) {
	activate, err := activation(function)
	if err != nil {
		return layer{}, err
	}
	if size < 1 || size > maxLayerSize || input.size < 1 || input.factors > 0 && input.size%input.factors != 0 {
		return layer{}, errors.New("its outputdim, or that of its input, is out of range")
	}
	if input.factors > 0 {
		if l.entries > 0 && l.entries != input.size/input.factors {
			return layer{}, errors.New("its embedding has another number of fields than the one before")
		}
		l.entries = input.size / input.factors
	}
	weights, err := l.readVector(name+"_weight", size*input.size)
	if err != nil {
		return layer{}, err
	}
	bias, err := l.readVector(name+"_bias", size)
	return layer{size: size, forward: func(_ row, inputs [][]float64) []float64 {
		out := slices.Clone(bias)
		for i := range out {
			for j, weight := range weights[i*input.size:][:input.size] {
				out[i] += weight * inputs[0][j]
			}
			out[i] = activate(out[i])
		}
		return out
	}}, err
}

func sumPooling(inputs []layer) (layer, error) {
	if slices.ContainsFunc(inputs, func(in layer) bool { return in.size != inputs[0].size || in.factors > 0 }) {
		return layer{}, errors.New("its inputs differ in size")
	}
	return layer{size: inputs[0].size, forward: func(_ row, inputs [][]float64) []float64 {
		out := slices.Clone(inputs[0])
		for _, in := range inputs[1:] {
			for i, value := range in {
				out[i] += value
			}
		}
		return out
	}}, nil
}

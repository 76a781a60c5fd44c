package angel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

const maxLayers = 256

type graphFile struct {
	Data   struct{ IndexRange int64 }
	Model  struct{ ModelType string }
	Layers []layerSpec
}

type layerSpec struct {
	Name, Type string
	Size       int        `json:"outputdim"`
	Sizes      []int      `json:"outputdims"`
	Factors    int        `json:"numfactors"`
	Input      string     `json:"inputlayer"`
	Inputs     []string   `json:"inputlayers"`
	Function   function   `json:"transfunc"`
	Functions  []function `json:"transfuncs"`
	Loss       function   `json:"lossfunc"`
}

// function is a name in lower case, written bare or as {"type": NAME}.
type function string

func (f *function) UnmarshalJSON(data []byte) error {
	var named struct{ Type string }
	err := json.Unmarshal(data, &named.Type)
	if err != nil {
		err = json.Unmarshal(data, &named)
	}
	*f = function(strings.ToLower(named.Type))
	return err
}

type loader struct {
	folder fs.FS
	specs  []layerSpec
	// bits is 32 or 64, and round rounds to that.
	bits  int
	round func(float64) float64

	// layers has each layer after its inputs.
	layers           []layer
	built            map[string]int
	weights, entries int
}

// build returns the place of a layer among l.layers.
func (l *loader) build(name string, depth int) (int, error) {
	if at, done := l.built[name]; done {
		return at, nil
	}
	at := slices.IndexFunc(l.specs, func(s layerSpec) bool { return s.Name == name })
	if at < 0 || depth > len(l.specs) {
		return 0, fmt.Errorf("graph.json: layer %q is missing, or is its own input", name)
	}
	spec := l.specs[at]
	if spec.Input != "" {
		spec.Inputs = []string{spec.Input}
	}
	var inputs []int
	for _, input := range spec.Inputs {
		at, err := l.build(input, depth+1)
		if err != nil {
			return 0, err
		}
		inputs = append(inputs, at)
	}
	if err := l.add(spec, inputs); err != nil {
		return 0, fmt.Errorf("layer %q: %w", name, err)
	}
	l.built[name] = len(l.layers) - 1
	return l.built[name], nil
}

func (l *loader) add(spec layerSpec, inputs []int) (err error) {
	var made layer
	var sources []layer
	for _, at := range inputs {
		sources = append(sources, l.layers[at])
	}
	switch kind := strings.ToLower(spec.Type); {
	case kind == "simpleinputlayer":
		made, err = l.linear(spec)
	case kind == "embedding":
		made, err = l.embedding(spec)
	case kind != "biinnersumcross" && kind != "fclayer" && kind != "sumpooling":
		err = fmt.Errorf("its type, %q, is not supported; the layers of LR, FM and DeepFM are", spec.Type)
	case len(inputs) == 0:
		err = errors.New("it has no input")
	case kind == "biinnersumcross":
		made, err = cross(sources[0])
	case kind == "sumpooling":
		made, err = sumPooling(sources)
	default:
		return l.addDense(spec, inputs[0])
	}
	made.inputs = inputs
	l.layers = append(l.layers, made)
	return err
}

// addDense names the parts of a layer "fc" of three sizes fc_0, fc_1 and fc.
func (l *loader) addDense(spec layerSpec, input int) error {
	if spec.Sizes == nil {
		spec.Sizes = []int{spec.Size}
		spec.Functions = []function{spec.Function}
	}
	if len(spec.Sizes) != len(spec.Functions) || len(spec.Sizes) == 0 || len(spec.Sizes) > maxLayers {
		return errors.New("it needs one of transfuncs for each of outputdims")
	}
	for i, size := range spec.Sizes {
		name := spec.Name
		if i < len(spec.Sizes)-1 {
			name = fmt.Sprintf("%s_%d", name, i)
		}
		made, err := l.dense(name, l.layers[input], size, spec.Functions[i])
		if err != nil {
			return err
		}
		made.inputs = []int{input}
		input = len(l.layers)
		l.layers = append(l.layers, made)
	}
	return nil
}

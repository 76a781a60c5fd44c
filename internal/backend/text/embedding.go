package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

const (
	embeddingName = "embedding"
	// pooledOutput is that of a graph which sentence-transformers has exported with all its modules.
	pooledOutput = "sentence_embedding"
	anyLength    = -1

	mean, cls, none = "mean", "cls", "none"
	// leastNorm keeps a vector of zeros as it is.
	leastNorm = 1e-12
)

// Poolings are the ways to make one vector of those of a text's tokens.
var Poolings = []string{mean, cls, none}

// embedding makes the result from one of the graph's outputs.
type embedding struct {
	output     int
	pooling    string
	normalizes bool
	// dimensions is the settings'. normalizesAgain is for the user's own word, which comes after them.
	dimensions      int
	normalizesAgain bool
	spec            model.TensorSpec
}

// findEmbedding is nil for a graph that has no output for each token, such as a classifier.
func findEmbedding(outputs []model.TensorSpec, s settings, options Options) (*embedding, error) {
	ofTokens := slices.IndexFunc(outputs, func(t model.TensorSpec) bool {
		return len(t.Shape) == 2 && t.Shape[0] == anyLength && t.Type == model.Float32
	})
	pooled := slices.IndexFunc(outputs, func(t model.TensorSpec) bool {
		return t.Name == pooledOutput && len(t.Shape) == 1 && t.Type == model.Float32
	})
	e := &embedding{output: ofTokens, pooling: cmp.Or(options.Pooling, s.pooling)}
	e.normalizes = *cmp.Or(options.Normalize, &s.normalizes)
	e.normalizesAgain = *cmp.Or(options.Normalize, new(false))
	switch {
	case pooled >= 0 && options.Pooling == "" && s.normalizes && !e.normalizes:
		return nil, fmt.Errorf("the graph scales its embeddings itself; to do without that, give %s too",
			setting.Pooling)
	case pooled >= 0 && options.Pooling == "":
		e.output = pooled
		e.pooling = none
	case ofTokens < 0 && (options.Pooling != "" || options.Normalize != nil || options.Chunk > 0):
		return nil, fmt.Errorf("%s, %s and %s are for a model with an output for each token, and this one has none",
			setting.Pooling, setting.Normalize, setting.Chunk)
	case ofTokens < 0 && s.otherModule == "":
		return nil, nil
	case s.otherModule != "":
		return nil, fmt.Errorf("%s has a %s module, which only the graph can apply; export it with the output %s, "+
			"and give no %s", modulesFile, errtext.Quote(s.otherModule), pooledOutput, setting.Pooling)
	case s.otherPooling != nil && options.Pooling == "":
		return nil, fmt.Errorf("the folder asks for the pooling %s, and only mean and cls are supported",
			errtext.List(s.otherPooling))
	case !slices.Contains(Poolings, e.pooling):
		return nil, fmt.Errorf("the folder does not say how the model's tokens become one embedding; give %s, "+
			"cls or none, %s if its embeddings have length 1, and %s, as the model's card says",
			setting.Pooling.With(mean), setting.Normalize, setting.MaxLength)
	}
	e.spec = model.TensorSpec{Name: embeddingName, Type: model.Float32, Shape: slices.Clone(outputs[e.output].Shape)}
	if e.pooling != none {
		e.spec.Shape = e.spec.Shape[1:]
	}
	if len(e.spec.Shape) == 1 && 0 < s.dimensions && s.dimensions < e.spec.Shape[0] {
		e.dimensions = s.dimensions
		e.spec.Shape[0] = s.dimensions
	}
	return e, nil
}

func (e *embedding) of(outputs []model.Tensor) ([]model.Tensor, error) {
	t := outputs[e.output]
	rows := t.Shape[0]
	width := t.Shape[len(t.Shape)-1]
	values := model.Values[float32](t)
	if len(values) == 0 {
		return nil, fmt.Errorf("output %q is empty", t.Name)
	}
	shape := t.Shape
	if e.pooling != none {
		var pooled []float32
		for tokens := range slices.Chunk(values, len(values)/rows) {
			pooled = append(pooled, e.pool(tokens, width)...)
		}
		values = pooled
		shape = []int{rows, width}
	}
	if e.normalizes {
		for vector := range slices.Chunk(values, width) {
			normalize(vector)
		}
	}
	if e.dimensions > 0 {
		values = e.shorten(values, width)
		shape = []int{rows, e.dimensions}
	}
	return []model.Tensor{model.NewTensor(embeddingName, values, shape...)}, nil
}

func (e *embedding) shorten(values []float32, width int) (short []float32) {
	for vector := range slices.Chunk(values, width) {
		if e.normalizesAgain {
			normalize(vector[:e.dimensions])
		}
		short = append(short, vector[:e.dimensions]...)
	}
	return short
}

// pool takes the vectors of one text, none of which is padding.
func (e *embedding) pool(tokens []float32, width int) []float32 {
	if e.pooling == cls {
		return tokens[:width]
	}
	sum := make([]float32, width)
	for vector := range slices.Chunk(tokens, width) {
		for i, value := range vector {
			sum[i] += value
		}
	}
	divide(sum, float64(len(tokens)/width))
	return sum
}

func normalize(vector []float32) {
	var squares float64
	for _, value := range vector {
		squares += float64(value) * float64(value)
	}
	divide(vector, max(math.Sqrt(squares), leastNorm))
}

func divide(vector []float32, by float64) {
	for i := range vector {
		vector[i] /= float32(by)
	}
}

package added

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

// Explainer is a model that can split each of its raw scores among its features.
type Explainer interface {
	Classifier
	// Contributions says in which type and shape the model's own library gives a row's.
	Contributions() (model.TensorSpec, error)
	// Explain gives, for each raw score of each row, a value for each feature and then the bias.
	Explain(inputs []model.Tensor) []float64
}

type explainer struct {
	model    Explainer
	spec     model.TensorSpec
	features []string
	// scores is how many raw ones a row has, and count how many reasons it gets.
	scores, count int
}

func newExplainer(m model.Model, spec model.Spec, options Options) (e *explainer, err error) {
	explaining, ok := m.(Explainer)
	if !ok {
		return nil, fmt.Errorf("%s: contributions and reasons are only for an XGBoost or LightGBM model "+
			"that is given as the file of its own save_model", setting.Add)
	}
	e = &explainer{model: explaining, features: featureNames(spec.Inputs[0], options.Features)}
	e.spec, err = explaining.Contributions()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Add, err)
	}
	e.scores = widthOf(e.spec.Shape) / (len(e.features) + 1)
	e.count = min(cmp.Or(options.Reasons, 3), len(e.features))
	if options.wants(reasons) && e.scores > 1 && explaining.Classes().WhyNone != "" {
		return nil, fmt.Errorf("%s: the model gives %d scores that are not classes, so no one has the reasons; add %s",
			setting.Add.With(reasons), e.scores, contributions)
	}
	return e, nil
}

func featureNames(input model.TensorSpec, columns []string) (names []string) {
	for i, feature := range input.Features {
		switch {
		case feature.Name != "":
			names = append(names, feature.Name)
		case len(columns) == len(input.Features):
			names = append(names, columns[i])
		default:
			names = append(names, "f"+strconv.Itoa(i))
		}
	}
	return names
}

func (e *explainer) contributionsSpec() model.TensorSpec {
	return model.TensorSpec{Name: contributions, Type: e.spec.Type, Shape: e.spec.Shape}
}

var reasonsField = table.NewField(reasons, table.List, table.NewField("item", table.Struct,
	table.NewField("feature", table.Utf8), table.NewNumber("contribution", table.Float, 8)))

func reasonsSpec() model.TensorSpec {
	schema := ipc.AppendStream(nil, table.New([]*table.Field{reasonsField}, nil))
	return model.TensorSpec{Name: reasons, Type: model.Arrow, Schema: schema}
}

// explained is the contributions of one batch.
type explained struct {
	*explainer
	rows   int
	values []float64
}

func (e *explainer) explain(inputs []model.Tensor) explained {
	return explained{e, inputs[0].Shape[0], e.model.Explain(inputs)}
}

func (e explained) contributions() model.Tensor {
	shape := append([]int{e.rows}, e.spec.Shape...)
	if e.spec.Type == model.Float64 {
		return model.NewTensor(contributions, e.values, shape...)
	}
	narrow := make([]float32, len(e.values))
	for i, value := range e.values {
		narrow[i] = float32(value)
	}
	return model.NewTensor(contributions, narrow, shape...)
}

func (e explained) reasons() model.Tensor {
	var lists table.Array
	lists.Reset(reasonsField)
	item := &lists.Children[0]
	order := make([]int, len(e.features))
	for row := range slices.Chunk(e.values, len(e.values)/e.rows) {
		values := e.ofLikeliest(row)
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(math.Abs(values[b]), math.Abs(values[a])), a-b)
		})
		for _, feature := range order[:e.count] {
			item.Children[0].AppendBytes([]byte(e.features[feature]))
			item.Children[1].AppendWord(math.Float64bits(values[feature]))
			item.EndStruct()
		}
		lists.EndList()
	}
	return tensors.AsArrow(reasons, lists)
}

// ofLikeliest picks the contributions of the class whose raw score, their sum, is the highest.
func (e explained) ofLikeliest(row []float64) (best []float64) {
	highest := math.Inf(-1)
	for values := range slices.Chunk(row, len(row)/e.scores) {
		score := 0.0
		for _, value := range values {
			score += value
		}
		if best == nil || score > highest {
			best = values
			highest = score
		}
	}
	return best
}

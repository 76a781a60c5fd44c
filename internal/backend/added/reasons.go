package added

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// Explainer is a model that can split each of its raw scores among its features.
type Explainer interface {
	Classifier
	// Contributions says in which type and shape the model's own library gives a row's. Its
	// Features are those that they go to.
	Contributions() (model.TensorSpec, error)
	// Explain gives, for each raw score of each row, a value for each feature and then the bias.
	Explain(ctx context.Context, inputs []model.Tensor) ([]float64, error)
}

const anyClass = -1

type explainer struct {
	model    Explainer
	spec     model.TensorSpec
	features []string
	// scores is how many raw ones a row has, and count how many reasons it gets.
	scores, count int
	// class is the one that reasons have to speak for, or anyClass.
	class int
}

func newExplainer(m model.Model, options Options) (e *explainer, err error) {
	explaining, ok := m.(Explainer)
	if !ok {
		return nil, fmt.Errorf("%s: contributions and reasons are for XGBoost and LightGBM, "+
			"and for Python models that end in trees or a linear model", setting.Add)
	}
	e = &explainer{model: explaining, class: anyClass}
	e.spec, err = explaining.Contributions()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Add, err)
	}
	e.features = featureNames(e.spec, options.Features)
	e.scores = widthOf(e.spec.Shape) / (len(e.features) + 1)
	e.count = min(cmp.Or(options.Reasons, 3), len(e.features))
	if options.wants(reasons) && e.scores > 1 && explaining.Classes().WhyNone != "" {
		return nil, fmt.Errorf("%s: the model gives %d scores that are not classes, so no one has the reasons; add %s",
			setting.Add.With(reasons), e.scores, contributions)
	}
	if options.ReasonsFor != "" {
		e.class, err = findClass(options.ReasonsFor, explaining.Classes(), options.Classes)
	}
	return e, err
}

// findClass takes the user's names for the classes, if there are any.
func findClass(name string, known Classes, names []string) (int, error) {
	if known.WhyNone != "" {
		return 0, fmt.Errorf("%s: the model has no classes, as %s", setting.ReasonsFor, known.WhyNone)
	}
	count := cmp.Or(len(known.Names), known.Count)
	if len(names) > 0 && len(names) != count {
		return 0, fmt.Errorf("the model has %d classes, and %s names %d", count, setting.Classes, len(names))
	}
	for i := len(names); i < count; i++ {
		names = append(names, nameAt(known.Names, i))
	}
	if !slices.Contains(names, name) {
		return 0, fmt.Errorf("%s: %q is not one of the model's classes, which are %s",
			setting.ReasonsFor, name, errtext.List(names))
	}
	return slices.Index(names, name), nil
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

// explained is the contributions of one batch.
type explained struct {
	*explainer
	rows   int
	values []float64
}

func (e *explainer) explain(ctx context.Context, inputs []model.Tensor) (explained, error) {
	values, err := e.model.Explain(ctx, inputs)
	return explained{e, inputs[0].Shape[0], values}, err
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
		values, sign := e.ofClass(row)
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(math.Abs(values[b]), math.Abs(values[a])), a-b)
		})
		speakFor := slices.DeleteFunc(slices.Clone(order), func(feature int) bool {
			return e.class != anyClass && !(sign*values[feature] > 0)
		})
		for _, feature := range speakFor[:min(e.count, len(speakFor))] {
			item.Children[0].AppendBytes([]byte(e.features[feature]))
			item.Children[1].AppendWord(math.Float64bits(values[feature]))
			item.EndStruct()
		}
		lists.EndList()
	}
	return tensors.AsArrow(reasons, lists)
}

// ofClass picks the contributions to give reasons from. Those speak for the class that have the sign.
func (e explained) ofClass(row []float64) (values []float64, sign float64) {
	width := len(row) / e.scores
	switch {
	case e.class == anyClass:
		return e.ofLikeliest(row), 1
	case e.scores > 1:
		return row[e.class*width:][:width], 1
	case e.class == 0:
		return row, -1
	}
	return row, 1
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

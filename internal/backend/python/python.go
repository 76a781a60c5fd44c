// Package python scores with a model in the user's own Python environment. It keeps a
// process for each call in flight, which runs the script in the folder host.
package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

const predictionName, probabilitiesName = "prediction", "predict_proba"

// Options say how to run a model.
type Options struct {
	// Interpreter is a Python, or the folder of an environment. Empty is the active one.
	Interpreter string
	// Processes is how many calls will be in flight. Zero is one for each core.
	Processes int
	// MaxReplyBytes bounds one reply. Zero is 64 MiB.
	MaxReplyBytes int
	// Trusted names the types that a skops file may hold beyond skops' own list.
	Trusted []string
	// IsRowByRow says that no call will have a second row, so that a model may look at all rows of its call.
	IsRowByRow bool
}

// Model is a loaded model.
type Model struct {
	spec  model.Spec
	about description
	host  *host
	// fast is nil if the last step has to stay in Python. These say why it does, or why those before it do.
	fast                    *fastPath
	whyNotLast, whyNotFront string
}

// description is what the host says of a model that it has loaded.
type description struct {
	Title   string
	Columns []column
	// Steps are the classes of a Pipeline's, or of a lone estimator.
	Steps []string
	// Outputs are only those of a classifier.
	Outputs []string
	Classes []string
	// ClassKind is NumPy's letter for their type.
	ClassKind        string `json:"class_kind"`
	HasProbabilities bool   `json:"has_probabilities"`
	PredictsClass    bool   `json:"predicts_class"`
	IsRegressor      bool   `json:"is_regressor"`
	GoesByOrder      bool   `json:"goes_by_order"`
	Files            []string
}

type column struct {
	Name, Kind    string
	Optional      bool
	Categories    []string
	AreNumbers    bool `json:"are_numbers"`
	IsCategorical bool `json:"is_categorical"`
	TakesUnknown  bool `json:"takes_unknown"`
	TakesGap      bool `json:"takes_gap"`
}

func (c column) spec() model.TensorSpec {
	// The host has the same names for types.
	kind, _ := schema.ParseType(c.Kind)
	spec := model.TensorSpec{Name: c.Name, Type: kind.InTensor(), Optional: c.Optional}
	if len(c.Categories) > 0 {
		spec.Features = []model.Feature{{
			Categorical:       c.IsCategorical,
			Categories:        c.Categories,
			NumericCategories: c.AreNumbers,
			UnknownIsNull:     c.TakesUnknown,
			RefusesNull:       !c.TakesGap,
		}}
	}
	return spec
}

var classTypes = map[string]model.DataType{"i": model.Int64, "f": model.Float64, "b": model.Bool}

// Load starts one process, and also returns what its libraries have warned of.
func Load(source Source, options Options, log *slog.Logger) (m *Model, notes []string, err error) {
	interpreter, err := findInterpreter(options.Interpreter)
	if err != nil {
		return nil, nil, err
	}
	cores := runtime.GOMAXPROCS(0)
	processes := cmp.Or(options.Processes, cores)
	l := &launcher{
		source:        source,
		interpreter:   interpreter,
		threads:       max(1, cores/processes),
		trusted:       options.Trusted,
		maxReplyBytes: cmp.Or(options.MaxReplyBytes, 64<<20),
		log:           newModelLog(log),
	}
	first, loaded, err := l.launchFirst()
	if err != nil {
		return nil, loaded.Notes, err
	}
	m = &Model{about: loaded.description}
	m.host = &host{pool: newPool(l, first), log: l.log, isRowByRow: options.IsRowByRow}
	if err := m.findFastPath(); err != nil {
		return nil, loaded.Notes, errors.Join(err, m.Close())
	}
	m.spec = model.Spec{Takes: model.Frame, BatchSize: m.batchSize(processes, l.maxReplyBytes)}
	if m.about.GoesByOrder {
		m.spec.Takes = model.Array
	}
	for _, c := range m.about.Columns {
		m.spec.Inputs = append(m.spec.Inputs, c.spec())
	}
	outputs := []model.TensorSpec{
		{Name: predictionName, Type: m.classType()},
		{Name: probabilitiesName, Type: model.Float64, Shape: []int{len(m.about.Classes)}},
	}
	if len(m.about.Classes) == 2 && m.about.PredictsClass {
		outputs[0].Features = []model.Feature{{Categorical: true, Categories: m.about.Classes}}
	}
	m.spec.Outputs = slices.Clip(outputs[:len(m.about.Outputs)])
	return m, loaded.Notes, nil
}

func (m *Model) findFastPath() (err error) {
	if len(m.about.Steps) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	m.fast, m.whyNotLast, err = newFastPath(ctx, m.host)
	if m.whyNotLast != "" {
		m.host.log.log.Info("all steps of the model run in Python", "because", m.whyNotLast)
	}
	if m.fast != nil {
		_, m.whyNotFront, err = m.fast.planFront(ctx, nil)
	}
	return err
}

// batchSize is large where Python runs, as scikit-learn spends some 20 ms on a call of any size. It is
// smaller for many processes, so that the rows in memory are enough for all of them.
func (m *Model) batchSize(processes, maxReplyBytes int) int {
	const rowsInFlight, least, most = 1 << 17, 1 << 12, 1 << 16
	rows := min(max(rowsInFlight/processes, least), most)
	switch {
	case m.fast == nil:
		return rows
	case m.whyNotFront == "":
		return least
	}
	// A reply has a row's features, unless they are so many that they must be sparse.
	const bytesPerFeature, mostDense = 16, 4096
	return max(1, min(rows, maxReplyBytes/bytesPerFeature/min(m.fast.last.Width, mostDense)))
}

func (m *Model) classType() model.DataType { return cmp.Or(classTypes[m.about.ClassKind], model.Text) }

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// Describe says, for people, what was loaded and where each step runs.
func (m *Model) Describe() string {
	text := errtext.Printable(m.about.Title) + "\n"
	line := func(steps []string, why string) {
		place := "in Volley's engine"
		if why != "" {
			place = "in Python: " + why
		}
		if len(steps) > 0 {
			text += errtext.Printable(fmt.Sprintf("  %s: %s", strings.Join(steps, ", "), place)) + "\n"
		}
	}
	last := len(m.about.Steps) - 1
	switch {
	case m.fast == nil:
		line(m.about.Steps, m.whyNotLast)
	case last == 0 && m.whyNotFront != "":
		line([]string{"Its columns"}, m.whyNotFront)
		line(m.about.Steps, "")
	default:
		line(m.about.Steps[:last], m.whyNotFront)
		line(m.about.Steps[last:], "")
	}
	return text
}

// Files are the one that defines a function, and the user's own that it has loaded.
func (m *Model) Files() []string { return m.about.Files }

// Classes implements added.Classifier.
func (m *Model) Classes() added.Classes {
	switch {
	case m.about.IsRegressor:
		return added.Classes{WhyNone: "it is a regressor"}
	case len(m.about.Classes) == 0:
		return added.Classes{}
	}
	classes := added.Classes{Names: m.about.Classes, Type: m.classType(), Probabilities: probabilitiesName}
	if m.about.PredictsClass || !m.about.HasProbabilities {
		classes.Label = predictionName
	}
	if !m.about.HasProbabilities {
		classes.Probabilities = ""
	}
	return classes
}

// Infer implements model.Model.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	columns, err := asStreams(inputs)
	if err != nil {
		return model.Reply{}, err
	}
	if m.fast != nil && !m.fast.isOff.Load() {
		if reply, err := m.fast.infer(ctx, columns, inputs[0].Shape[0]); !errors.Is(err, errOff) {
			return reply, err
		}
	}
	answer, err := m.host.ask(ctx, scoreAll, columns)
	if err != nil {
		return model.Reply{}, err
	}
	return readOutputs(answer.parts[0])
}

// Contributions implements added.Explainer.
func (m *Model) Contributions() (model.TensorSpec, error) {
	if m.fast == nil {
		return model.TensorSpec{}, fmt.Errorf("contributions and reasons are for a model that ends in trees or "+
			"weights which Volley's engine scores, and %s", cmp.Or(m.whyNotLast, "this is not made of steps"))
	}
	last := m.fast.last
	spec := model.TensorSpec{Type: model.Float64, Shape: []int{last.ExplainedScores() * (len(last.Owners) + 1)}}
	spec.Features = make([]model.Feature, len(last.Owners))
	for i, name := range last.Owners {
		if last.IsNamed || len(last.Owners) != last.Width {
			spec.Features[i].Name = name
		}
	}
	return spec, nil
}

// Explain implements added.Explainer.
func (m *Model) Explain(ctx context.Context, inputs []model.Tensor) ([]float64, error) {
	columns, err := asStreams(inputs)
	if err != nil {
		return nil, err
	}
	return m.fast.explain(ctx, columns, inputs[0].Shape[0])
}

// asStreams also takes plain tensors, from a program that calls the model itself.
func asStreams(inputs []model.Tensor) (streams [][]byte, err error) {
	for _, t := range inputs {
		if t.Type != model.Arrow {
			array, err := tensors.ToArray(t)
			if err != nil {
				return nil, fmt.Errorf("input %q %w", t.Name, err)
			}
			array.Field.Name = t.Name
			t = tensors.AsArrow(t.Name, *array)
		}
		streams = append(streams, t.Data)
	}
	return streams, nil
}

func readOutputs(stream []byte) (reply model.Reply, err error) {
	outputs, err := ipc.ParseOwn(stream)
	if err != nil {
		return reply, fmt.Errorf("reading the model's outputs: %w", err)
	}
	for _, batch := range outputs.Batches {
		for i, field := range outputs.Schema.Fields {
			reply.Outputs = append(reply.Outputs, tensors.FromArray(field.Name, &batch.Columns[i]))
		}
	}
	return reply, nil
}

// Close ends all processes.
func (m *Model) Close() error {
	m.host.pool.close()
	return nil
}

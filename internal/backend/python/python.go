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

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/tensors"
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
}

// Model is a loaded model.
type Model struct {
	spec  model.Spec
	about description
	pool  *pool
}

// description is what the host says of a model that it has loaded.
type description struct {
	Title   string
	Columns []struct {
		Name, Kind string
		Optional   bool
	}
	// Outputs are only those of a classifier.
	Outputs []string
	Classes []string
	// ClassKind is NumPy's letter for their type.
	ClassKind        string `json:"class_kind"`
	HasProbabilities bool   `json:"has_probabilities"`
	IsRegressor      bool   `json:"is_regressor"`
	Source           string
}

var (
	columnTypes = map[string]model.DataType{
		"": model.Arrow, "number": model.Float64, "integer": model.Int64, "text": model.Text,
		"boolean": model.Bool, "datetime": model.DateTime, "json": model.JSON,
	}
	classTypes = map[string]model.DataType{"i": model.Int64, "f": model.Float64, "b": model.Bool}
)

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
		maxReplyBytes: cmp.Or(options.MaxReplyBytes, 64<<20),
		log:           newModelLog(log),
	}
	first, loaded, err := l.launchFirst()
	if err != nil {
		return nil, loaded.Notes, err
	}
	m = &Model{about: loaded.description, pool: newPool(l, first)}
	m.spec = model.Spec{DataFrame: &model.DataFrame{Typed: true}, BatchSize: batchSize(processes), SlowStart: true}
	for _, c := range m.about.Columns {
		input := model.TensorSpec{Name: c.Name, Type: columnTypes[c.Kind], Optional: c.Optional}
		m.spec.Inputs = append(m.spec.Inputs, input)
	}
	outputs := []model.TensorSpec{
		{Name: predictionName, Type: m.classType()},
		{Name: probabilitiesName, Type: model.Float64, Shape: []int{len(m.about.Classes)}},
	}
	m.spec.Outputs = slices.Clip(outputs[:len(m.about.Outputs)])
	return m, loaded.Notes, nil
}

// batchSize is large, as scikit-learn spends some 20 ms on a call of any size. It is
// smaller for many processes, so that the rows in memory are enough for all of them.
func batchSize(processes int) int {
	const rowsInFlight, least, most = 1 << 17, 1 << 12, 1 << 16
	return min(max(rowsInFlight/processes, least), most)
}

func (m *Model) classType() model.DataType { return cmp.Or(classTypes[m.about.ClassKind], model.Text) }

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// Describe says, for people, what was loaded and where.
func (m *Model) Describe() string { return errtext.Printable(m.about.Title) + "\n" }

// File is the one that defines a function.
func (m *Model) File() string { return m.about.Source }

// Classes implements added.Classifier.
func (m *Model) Classes() added.Classes {
	switch {
	case m.about.IsRegressor:
		return added.Classes{WhyNone: "it is a regressor"}
	case len(m.about.Classes) == 0:
		return added.Classes{}
	}
	classes := added.Classes{Names: m.about.Classes, Type: m.classType(), Probabilities: probabilitiesName}
	if !m.about.HasProbabilities {
		classes.Probabilities = ""
		classes.Label = predictionName
	}
	return classes
}

// Infer implements model.Model.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	columns, err := asStreams(inputs)
	if err != nil {
		return model.Reply{}, err
	}
	answer, err := m.pool.call(ctx, columns)
	switch {
	case err != nil:
		return model.Reply{}, err
	case answer.Misfit:
		return model.Reply{}, fmt.Errorf("%w: %s; correct %s", model.ErrMisconfigured, answer.Error, setting.Features)
	case answer.Error != "":
		return model.Reply{}, errors.New(answer.Error)
	}
	return readOutputs(answer.body)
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
	m.pool.close()
	return nil
}

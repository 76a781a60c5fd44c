package oip

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// labels are the names in a model's label_filename. Triton tells them only through its classification
// extension, so each version's first reply is followed by a call that asks for all classes.
type labels struct {
	output    string
	byVersion sync.Map
}

// findLabels is nil unless an output that is asked for has some.
func (m *Model) findLabels(config modelconfig.Config) *labels {
	output, _ := config.Labelled()
	hasClasses := func(t model.TensorSpec) bool { return t.Name == output && tensors.Product(t.Shape) != 1 }
	if m.layout.Sequence != nil || !slices.ContainsFunc(m.layout.Outputs, hasClasses) {
		return nil
	}
	return &labels{output: output}
}

// Classes implements added.Classifier.
func (m *Model) Classes() added.Classes {
	if m.labels == nil {
		return added.Classes{}
	}
	return added.Classes{Probabilities: m.labels.output, Type: model.Text, AreInReply: true}
}

func (r *replica) namesFor(ctx context.Context, reply model.Reply, inputs []model.Tensor) ([]string, error) {
	l := r.model.labels
	if names, isKnown := l.byVersion.Load(reply.Version); isKnown {
		return names.([]string), nil
	}
	at := slices.IndexFunc(reply.Outputs, func(t model.Tensor) bool { return t.Name == l.output })
	if at < 0 {
		return nil, remote.Mismatch("the model's reply lacks output %q", l.output)
	}
	names := make([]string, valueCount(reply.Outputs[at])/inputs[0].Shape[0])
	question := r.prepare(rowOf(inputs, 0))
	question.dialect = new(*r.dialect)
	question.dialect.outputs = []string{l.output}
	question.dialect.classes = len(names)
	answer, err := r.infer(ctx, question)
	if err != nil {
		return nil, r.explain(err)
	}
	if len(answer.outputs) != 1 || !readLabels(answer.outputs[0], names) {
		return nil, fmt.Errorf("%w: the server does not tell the labels of %q; give them with %s",
			model.ErrMisconfigured, l.output, setting.Classes.With("@FILE"))
	}
	l.byVersion.Store(reply.Version, names)
	return names, nil
}

// readLabels takes an item VALUE:INDEX:LABEL for each name. A class that has no label keeps its number.
func readLabels(items model.Tensor, names []string) bool {
	if items.Type.Size() > 0 || valueCount(items) != len(names) {
		return false
	}
	for i := range names {
		_, rest, _ := strings.Cut(string(items.Bytes(i)), ":")
		digits, label, _ := strings.Cut(rest, ":")
		index, err := strconv.Atoi(digits)
		if err != nil || index < 0 || index >= len(names) {
			return false
		}
		label = strings.TrimSpace(strings.TrimPrefix(label, "\ufeff"))
		names[index] = cmp.Or(strings.ToValidUTF8(label, "\uFFFD"), digits)
	}
	return true
}

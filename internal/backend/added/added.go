// Package added puts columns after a model's outputs that spare its users the next
// script: the class, named probabilities, the best classes, contributions, reasons and the version.
package added

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

const (
	class, probabilities   = "class", "probabilities"
	contributions, reasons = "contributions", "reasons"
	top, version           = "top", "version"
)

// Choices are what can be added.
var Choices = []string{class, probabilities, top, contributions, reasons, version}

// Options say what to add. The zero value adds nothing.
type Options struct {
	Add []string `json:",omitempty"`
	// Threshold is the probability from which the second of two classes is chosen. Zero leaves
	// that to the model, or else is 0.5.
	Threshold float64 `json:",omitempty"`
	// Classes names those of a model that has no names for them.
	Classes []string `json:",omitempty"`
	// Top is how many of the best classes a row gets. Zero is 5.
	Top int `json:",omitempty"`
	// Logits says that the output has yet to go through a softmax.
	Logits bool `json:",omitempty"`
	// Reasons is how many a row gets. Zero is 3.
	Reasons int `json:",omitempty"`
	// ReasonsFor leaves only those that speak for this class.
	ReasonsFor string `json:",omitempty"`
	// Features names those of a model that has no names for them.
	Features []string `json:"-"`
}

func (o Options) wants(what ...string) bool {
	return slices.ContainsFunc(what, func(one string) bool { return slices.Contains(o.Add, one) })
}

// WantsClasses holds if a column is made of them.
func (o Options) WantsClasses() bool { return o.wants(class, probabilities, top) }

// Check finds what is wrong, whatever the model.
func (o Options) Check() error {
	for i, what := range o.Add {
		if !slices.Contains(Choices, what) {
			return fmt.Errorf("%s: %q is not one of %s%s",
				setting.Add, what, strings.Join(Choices, ", "), errtext.Nearest(what, Choices))
		}
		if slices.Contains(o.Add[:i], what) {
			return fmt.Errorf("%s names %s twice", setting.Add, what)
		}
	}
	anyOfClasses := fmt.Sprintf("%s, %s or %s", setting.Add.With(class), probabilities, top)
	needsOwnNames := o.wants(probabilities) || o.ReasonsFor != ""
	switch {
	case o.Threshold != 0 && !o.wants(class):
		return fmt.Errorf("%s has no use without %s", setting.Threshold, setting.Add.With(class))
	case !(o.Threshold >= 0 && o.Threshold <= 1):
		return fmt.Errorf("%s is %v; give a probability above 0 and up to 1", setting.Threshold, o.Threshold)
	case len(o.Classes) > 0 && !o.WantsClasses() && o.ReasonsFor == "":
		return fmt.Errorf("%s has no use without %s", setting.Classes, anyOfClasses)
	case o.Logits && !o.WantsClasses():
		return fmt.Errorf("%s has no use without %s", setting.Logits, anyOfClasses)
	case needsOwnNames && len(slices.Compact(slices.Sorted(slices.Values(o.Classes)))) < len(o.Classes):
		return fmt.Errorf("%s names a class twice", setting.Classes)
	case o.Top != 0 && !o.wants(top), o.Top < 0:
		return fmt.Errorf("%s is a count, and has no use without %s", setting.Top, setting.Add.With(top))
	case o.Reasons != 0 && !o.wants(reasons), o.Reasons < 0:
		return fmt.Errorf("%s is a count, and has no use without %s", setting.Reasons, setting.Add.With(reasons))
	case o.ReasonsFor != "" && !o.wants(reasons):
		return fmt.Errorf("%s has no use without %s", setting.ReasonsFor, setting.Add.With(reasons))
	}
	return nil
}

// Adder knows how to add the columns for one model.
type Adder struct {
	options Options
	spec    model.Spec
	// These are nil unless they are needed.
	classifier *classifier
	explainer  *explainer
}

// New refuses what the model cannot give. The spec is the model's, with its version.
func New(m model.Model, spec model.Spec, options Options) (a *Adder, err error) {
	if spec.Decoupled {
		return nil, fmt.Errorf("%s is for models with one answer for each row, and this one is decoupled",
			setting.Add)
	}
	a = &Adder{options: options, spec: spec}
	if options.WantsClasses() {
		a.classifier, err = newClassifier(m, spec, options)
	}
	if options.wants(contributions, reasons) && err == nil {
		a.explainer, err = newExplainer(m, options)
	}
	if err != nil {
		return nil, err
	}
	a.declareOutputs()
	return a, nil
}

// declareOutputs leaves all to the first reply, if that is to show the model's own or its classes.
func (a *Adder) declareOutputs() {
	lacksNames := a.options.wants(probabilities) && (a.classifier.count == 0 || a.classifier.isNamedInReply)
	if len(a.spec.Outputs) == 0 || lacksNames {
		a.spec.Outputs = nil
		return
	}
	outputs := slices.Clone(a.spec.Outputs)
	for _, what := range a.options.Add {
		switch what {
		case class:
			outputs = append(outputs, a.classifier.classSpec())
		case probabilities:
			outputs = append(outputs, a.classifier.probabilitySpecs()...)
		case top:
			outputs = append(outputs, tensors.ArrowSpec(topField))
		case contributions:
			outputs = append(outputs, a.explainer.contributionsSpec())
		case reasons:
			outputs = append(outputs, tensors.ArrowSpec(reasonsField))
		case version:
			outputs = append(outputs, model.TensorSpec{Name: wire.ModelVersionColumn, Type: model.Text})
		}
	}
	a.spec.Outputs = outputs
}

// Wrap takes the model, or one of its replicas.
func (a *Adder) Wrap(m model.Model) model.Model { return wrapped{a, m} }

type wrapped struct {
	adder *Adder
	inner model.Model
}

func (w wrapped) Spec() model.Spec { return w.adder.spec }

func (w wrapped) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	reply, err := w.inner.Infer(ctx, inputs)
	if err != nil || len(reply.Outputs) == 0 {
		return reply, err
	}
	return w.adder.addTo(ctx, reply, inputs)
}

func (a *Adder) addTo(ctx context.Context, reply model.Reply, inputs []model.Tensor) (_ model.Reply, err error) {
	rows := inputs[0].Shape[0]
	var classes classified
	if a.classifier != nil {
		classes, err = a.classifier.namedBy(reply).read(reply.Outputs, rows)
		reply.Failures = append(reply.Failures, classes.failures...)
	}
	var explanation explained
	if a.explainer != nil && err == nil {
		explanation, err = a.explainer.explain(ctx, inputs)
	}
	if err != nil {
		return model.Reply{}, err
	}
	for _, what := range a.options.Add {
		switch what {
		case class:
			reply.Outputs = append(reply.Outputs, classes.class())
		case probabilities:
			reply.Outputs = append(reply.Outputs, classes.probabilities()...)
		case top:
			reply.Outputs = append(reply.Outputs, classes.best(cmp.Or(a.options.Top, 5)))
		case contributions:
			reply.Outputs = append(reply.Outputs, explanation.contributions())
		case reasons:
			reply.Outputs = append(reply.Outputs, explanation.reasons())
		case version:
			versions := slices.Repeat([]string{cmp.Or(reply.Version, a.spec.Version, "1")}, rows)
			reply.Outputs = append(reply.Outputs, model.NewTextTensor(wire.ModelVersionColumn, versions))
		}
	}
	return reply, nil
}

package added

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

const classColumn, probabilityPrefix = "predicted_class", "probability_"

// LogitsOutput is the name of one that has yet to go through a softmax.
const LogitsOutput = "logits"

// Classifier is a model that knows whether it has classes.
type Classifier interface{ Classes() Classes }

// Classes is what a model knows of them. The zero value leaves all to its outputs.
type Classes struct {
	// WhyNone, if set, says why the model has none.
	WhyNone string
	// Names are in the order of the probabilities, and Type is theirs. Without them,
	// Count may still say how many there are.
	Names []string
	Type  model.DataType
	Count int
	// Probabilities names the output that has them: one for each class, or only that of
	// the second of two. Label names one that has the class which the model itself chooses.
	Probabilities, Label string
	// MayRename says that the Names come from a file beside the model, and AreInReply that each reply has them.
	MayRename, AreInReply bool
}

// classifier finds the classes in a model's replies.
type classifier struct {
	// output is the name of the one to read. It is empty until a reply shows it.
	output                             string
	isLabel, areLogits, isNamedInReply bool
	// label, if set, is another output, which has the class.
	label string
	// count is zero until a reply shows it.
	count int
	// own are the model's names, and shown those in the result. Either may be nil.
	own, shown []string
	classType  model.DataType

	threshold float64
	// needsProbabilities is false if the largest of any scores will do.
	needsProbabilities bool
}

func newClassifier(m model.Model, spec model.Spec, options Options) (c *classifier, err error) {
	var known Classes
	if described, ok := m.(Classifier); ok {
		known = described.Classes()
	}
	c = &classifier{
		output:             cmp.Or(known.Probabilities, known.Label),
		areLogits:          options.Logits,
		isNamedInReply:     known.AreInReply,
		isLabel:            known.Probabilities == "" && known.Label != "",
		count:              cmp.Or(len(known.Names), known.Count),
		own:                known.Names,
		shown:              known.Names,
		classType:          cmp.Or(known.Type, model.Int64),
		threshold:          options.Threshold,
		needsProbabilities: options.wants(probabilities) || options.Threshold != 0,
	}
	if !c.isLabel && c.threshold == 0 && options.wants(class) {
		c.label = known.Label
	}
	switch {
	case known.WhyNone != "":
		return nil, fmt.Errorf("%s: the model has no classes, as %s", setting.Add, known.WhyNone)
	case c.isLabel && (c.needsProbabilities || options.wants(top)):
		return nil, fmt.Errorf("the model gives a class but no probabilities, so it takes %s and no %s",
			setting.Add.With(class), setting.Threshold)
	case c.output == "" && len(spec.Outputs) > 0:
		if err := c.findOutput(spec.Outputs); err != nil {
			return nil, err
		}
	}
	if err := c.rename(options.Classes, known.MayRename); err != nil {
		return nil, err
	}
	return c, c.checkCount(c.count)
}

func (c *classifier) findOutput(outputs []model.TensorSpec) error {
	found, err := probabilitiesAmong(outputs)
	if err != nil {
		return err
	}
	c.output = found.Name
	if width := widthOf(found.Shape); width > 0 && c.count == 0 {
		c.count = max(2, width)
	}
	return nil
}

// widthOf is negative if a size is open.
func widthOf(shape []int) int {
	width := 1
	for _, size := range shape {
		if size < 0 {
			return -1
		}
		width *= size
	}
	return width
}

// probabilitiesAmong goes by the name, or takes the only output that could hold them.
func probabilitiesAmong(outputs []model.TensorSpec) (model.TensorSpec, error) {
	var names []string
	var floats, named []model.TensorSpec
	for _, output := range outputs {
		names = append(names, output.Name)
		if !number.IsFloatType(output.Type) && output.Type != model.Arrow {
			continue
		}
		floats = append(floats, output)
		if strings.Contains(strings.ToLower(output.Name), "prob") {
			named = append(named, output)
		}
	}
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(floats) == 1:
		return floats[0], nil
	case len(named) == 0 && slices.Contains(names, LogitsOutput):
		return outputs[slices.Index(names, LogitsOutput)], nil
	}
	return model.TensorSpec{}, fmt.Errorf("%s needs one output of probabilities, and the model's are %s; "+
		"ask for that one with %s, or name only it as probabilities are, such as predict_proba",
		setting.Add, errtext.List(names), setting.Outputs)
}

// rename lets the user name classes that the model only numbers.
func (c *classifier) rename(names []string, mayReplace bool) error {
	if len(names) == 0 {
		return nil
	}
	if c.classType == model.Text && !mayReplace && !slices.Equal(names, c.own) {
		return fmt.Errorf("the model names its classes itself, as %s; leave %s out",
			errtext.List(c.own), setting.Classes)
	}
	if mayReplace {
		// The file's own may be too few.
		c.count = 0
	}
	c.shown = names
	c.classType = model.Text
	c.count = cmp.Or(c.count, len(names))
	return nil
}

func (c *classifier) namedBy(reply model.Reply) *classifier {
	if !c.isNamedInReply {
		return c
	}
	named := *c
	named.shown = reply.Classes
	return &named
}

// checkCount takes zero for not yet known.
func (c *classifier) checkCount(count int) error {
	switch {
	case count == 0:
	case c.shown != nil && len(c.shown) != count:
		return fmt.Errorf("the model has %d classes, and there are %d names for them (%s); correct %s",
			count, len(c.shown), errtext.List(c.shown), setting.Classes)
	case c.threshold != 0 && count != 2:
		return fmt.Errorf("%s is for two classes, and the model has %d", setting.Threshold, count)
	case c.count != 0 && c.count != count:
		return errors.New("the model's reply has another number of classes than it declares")
	}
	return nil
}

func nameAt(names []string, index int) string {
	if names == nil {
		return strconv.Itoa(index)
	}
	return names[index]
}

func (c *classifier) classSpec() model.TensorSpec {
	return model.TensorSpec{Name: classColumn, Type: c.classType}
}

func (c *classifier) probabilitySpecs() (specs []model.TensorSpec) {
	for i := range c.count {
		specs = append(specs, model.TensorSpec{Name: probabilityPrefix + nameAt(c.shown, i), Type: model.Float64})
	}
	return specs
}

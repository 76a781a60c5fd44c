package arrowcodec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// Scores is a model's reply, checked against the model's spec.
type Scores struct {
	// Version is the reply's.
	Version string

	// tensors follows the order of outputs, which are the codec's as it checked them.
	outputs []output
	tensors []model.Tensor
	// arrays has those of the tensors that are Arrow, at the same places.
	arrays []*table.Array
	// answers has, for each row of a decoupled model's batch, the tensors of each answer.
	answers  [][][]model.Tensor
	failures []model.Failure
}

// Size is the memory of the scores, in bytes.
func (s *Scores) Size() (bytes int) {
	add := func(tensors []model.Tensor) {
		for i := range tensors {
			bytes += len(tensors[i].Data) + 8*len(tensors[i].Offsets)
		}
	}
	add(s.tensors)
	for _, row := range s.answers {
		for _, answer := range row {
			add(answer)
		}
	}
	return bytes
}

// Check accepts a reply to a batch of so many rows, or says what is wrong with it.
func (c *Codec) Check(reply model.Reply, rows int) (*Scores, error) {
	before := c.currentOutputs()
	scores, err := c.check(reply, rows)
	if err != nil {
		return nil, err
	}
	scores.outputs = before
	if after := c.currentOutputs(); len(after) > 0 && (before == nil || !scores.areOf(after)) {
		// The outputs were learnt or widened on the way.
		return c.Check(reply, rows)
	}
	if len(scores.tensors) > 0 {
		c.noteText.Do(func() { c.hintAtText(scores.tensors) })
	}
	return scores, scores.parseArrays()
}

// hintAtText is for bytes that look like text, which a CSV file would show in base64.
func (c *Codec) hintAtText(outputs []model.Tensor) {
	isUnprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	for _, t := range outputs {
		hasBytes := t.Type == model.Bytes && len(t.Data) > 0
		if hasBytes && utf8.Valid(t.Data) && !bytes.ContainsFunc(t.Data, isUnprintable) {
			c.log.Info("an output is BYTES, and is stored as binary, but looks like text; to have it as text, give "+
				setting.TextOutputs.With(errtext.Printable(t.Name)), "output", t.Name)
		}
	}
}

func (c *Codec) check(reply model.Reply, rows int) (scores *Scores, err error) {
	scores = &Scores{Version: reply.Version, failures: reply.Failures}
	failed, err := countFailed(reply.Failures, rows)
	if err != nil {
		return nil, err
	}
	if failed > 0 && failed == rows {
		return scores, nil
	}
	if !c.spec.Decoupled {
		if reply.Answers != nil {
			return nil, errors.New("the model's reply has Answers, but its Spec is not Decoupled")
		}
		scores.tensors, err = c.checkOutputs(reply.Outputs, rows)
		return scores, err
	}
	if reply.Outputs != nil {
		return nil, errors.New("the model's Spec is Decoupled, so its reply needs Answers and no Outputs")
	}
	scores.answers = make([][][]model.Tensor, rows)
	for _, answer := range reply.Answers {
		if answer.Row < 0 || answer.Row >= rows {
			return nil, fmt.Errorf("the model answers row %d of a batch of %d", answer.Row, rows)
		}
		tensors, err := c.checkOutputs(answer.Outputs, 1)
		if err != nil {
			return nil, err
		}
		scores.answers[answer.Row] = append(scores.answers[answer.Row], tensors)
	}
	return scores, nil
}

func countFailed(failures []model.Failure, rows int) (int, error) {
	failed := map[int]bool{}
	for _, failure := range failures {
		if failure.Row < 0 || failure.Row >= rows {
			return 0, fmt.Errorf("the model fails row %d of a batch of %d", failure.Row, rows)
		}
		failed[failure.Row] = true
	}
	return len(failed), nil
}

func (c *Codec) checkOutputs(given []model.Tensor, rows int) (_ []model.Tensor, err error) {
	known := c.outputs.Load()
	if known == nil {
		outputs, err := c.learnOutputs(given)
		if err != nil {
			return nil, err
		}
		known = &outputs
	}
	tensors := make([]model.Tensor, len(*known))
	for i, out := range *known {
		at := slices.IndexFunc(given, func(t model.Tensor) bool { return t.Name == out.Name })
		if at < 0 && c.spec.Decoupled {
			continue
		} else if at < 0 {
			return nil, fmt.Errorf("the model's reply lacks output %q; it has %s", out.Name, listOutputs(given))
		}
		tensors[i], err = out.conform(given[at], rows)
		if errors.Is(err, errValue) && c.widen(known, i, given[at]) {
			return c.checkOutputs(given, rows)
		}
		if err != nil {
			return nil, fmt.Errorf("output %q of the model's reply %w", out.Name, err)
		}
	}
	// Only a sound reply fixes the outputs, and only the first.
	if c.outputs.Load() == nil {
		c.outputs.CompareAndSwap(nil, known)
	}
	return tensors, nil
}

func listOutputs(tensors []model.Tensor) string {
	var names []string
	for _, t := range tensors {
		names = append(names, t.Name)
	}
	return cmp.Or(errtext.List(names), "none")
}

func (c *Codec) learnOutputs(given []model.Tensor) ([]output, error) {
	if len(given) == 0 {
		return nil, errors.New("the model's reply has no outputs")
	}
	specs := make([]model.TensorSpec, len(given))
	for i, t := range given {
		specs[i] = model.TensorSpec{Name: t.Name, Type: t.Type}
		if t.Type == model.Arrow {
			specs[i].Schema = t.Data
		}
		if len(t.Shape) > 1 && len(squeeze(t.Shape[1:])) > 0 {
			specs[i].Shape = slices.Repeat([]int{anyLength}, len(t.Shape)-1)
		}
	}
	outputs, err := c.resolveOutputs(specs, true)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", model.ErrMisconfigured, err)
	}
	return outputs, nil
}

// conform returns the tensor with the type and axes that the spec gives it.
func (o output) conform(t model.Tensor, rows int) (model.Tensor, error) {
	if len(t.Shape) == 0 || t.Shape[0] != rows || slices.Min(t.Shape) < 0 {
		return t, fmt.Errorf("has shape %v for %d rows", t.Shape, rows)
	}
	if o.Type == model.Arrow || t.Type == model.Arrow {
		return o.conformArray(t)
	}
	if !slices.EqualFunc(t.Shape[1:], o.Shape, agree) {
		if slices.Contains(o.Shape, anyLength) || !slices.Equal(squeeze(t.Shape[1:]), squeeze(o.Shape)) {
			return t, fmt.Errorf("has rows of shape %v, not %v", t.Shape[1:], o.Shape)
		}
		t.Shape = append([]int{rows}, o.Shape...)
	}
	if tensors.IsText(t.Type) && tensors.IsText(o.Type) && (o.Type == model.JSON) == (t.Type == model.JSON) {
		t.Type = o.Type
	}
	if err := tensors.Check(t); err != nil || t.Type == o.Type {
		return t, err
	}
	return convert(t, o.Type)
}

// errValue marks a number that the output's type cannot hold.
var errValue = errors.New("holds")

func isConvertible(t model.DataType) bool {
	return !tensors.IsText(t) && t != model.Bool && t != model.BFloat16 && t != model.Arrow
}

// convert allows for pandas, whose types follow the values of each batch. No
// value may change on the way, but that NaN in a column of integers is a null.
func convert(t model.Tensor, to model.DataType) (model.Tensor, error) {
	wrongType := fmt.Errorf("is %s, not %s", t.Type, to)
	if !isConvertible(t.Type) || !isConvertible(to) {
		return t, wrongType
	}
	count := tensors.Product(t.Shape)
	out := model.Tensor{
		Name:  t.Name,
		Type:  to,
		Shape: t.Shape,
		Data:  make([]byte, count*to.Size()),
		Valid: slices.Clone(t.Valid),
	}
	for i := range count {
		value := number.Load(t, i)
		if value.IsNaN() && !number.IsFloatType(to) {
			if out.Valid == nil {
				out.Valid = slices.Repeat([]bool{true}, count)
			}
			out.Valid[i] = false
			continue
		}
		fits := value.Store(to, out.Data[i*to.Size():])
		rounded := number.Load(out, i).Float64() != value.Float64() || value.IsInexact() && number.IsFloatType(to)
		if !fits || rounded && !value.IsNaN() {
			return t, fmt.Errorf("%w, and %w %s", wrongType, errValue, value)
		}
	}
	return out, nil
}

package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/suggest"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// output is one of the model's outputs, and the result column that it becomes.
type output struct {
	model.TensorSpec
	field *arrowipc.Field
}

func resolveOutputs(specs []model.TensorSpec, rename map[string]string) ([]output, error) {
	if len(specs) == 0 {
		return nil, errors.New("the model declares no outputs")
	}
	outputs, names, columns := make([]output, len(specs)), make([]string, len(specs)), []string{wire.ErrorColumn}
	for i, spec := range specs {
		field := fieldFor(spec)
		if field == nil {
			return nil, fmt.Errorf("output %q of the model has type %s, which is not supported", spec.Name, spec.Type)
		}
		if field.Name = cmp.Or(rename[spec.Name], spec.Name); slices.Contains(columns, field.Name) {
			return nil, fmt.Errorf("the result would have two columns named %q; give output %q another name with --rename", field.Name, spec.Name)
		}
		field.Metadata = []arrowipc.KeyValue{{Key: wire.OutputKey, Value: spec.Name}}
		outputs[i], names[i], columns = output{spec, field}, spec.Name, append(columns, field.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(rename)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--rename: the model has no output %q; it has %s", name, suggest.List(names))
		}
	}
	return outputs, nil
}

// fieldFor uses lists of open length, since Parquet readers fail on a null one
// of fixed size.
func fieldFor(spec model.TensorSpec) *arrowipc.Field {
	f := arrowipc.NewField("item", arrowipc.Int)
	switch t := spec.Type; {
	case t == model.Bool:
		f.Kind = arrowipc.Bool
	case t == model.Bytes:
		f = arrowipc.NewField(f.Name, arrowipc.Binary)
	case t == model.Text || t == model.JSON:
		f = arrowipc.NewField(f.Name, arrowipc.Utf8)
	case t == model.BFloat16:
		f.Kind, f.Width = arrowipc.Float, 4
	case isFloat(t):
		f.Kind, f.Width = arrowipc.Float, t.Size()
	case t.Size() > 0:
		f.Width, f.Signed = t.Size(), isSigned(t)
	default:
		return nil
	}
	if len(squeeze(spec.Shape)) > 0 {
		for range spec.Shape {
			f = arrowipc.NewField(f.Name, arrowipc.List, f)
		}
	}
	return f
}

// Scores is a model's reply, checked against the model's spec.
type Scores struct {
	// Version is the reply's.
	Version string

	// tensors follows the order of the codec's outputs.
	tensors []model.Tensor
}

// Check accepts a reply to a batch of so many rows, or says what is wrong with it.
func (c *Codec) Check(reply model.Reply, rows int) (*Scores, error) {
	if reply.InputRows != nil {
		return nil, errors.New("the model's reply sets InputRows, and only one answer for each row is supported")
	}
	scores := &Scores{Version: reply.Version, tensors: make([]model.Tensor, len(c.outputs))}
	for i, out := range c.outputs {
		at := slices.IndexFunc(reply.Outputs, func(t model.Tensor) bool { return t.Name == out.Name })
		if at < 0 {
			return nil, fmt.Errorf("the model's reply lacks output %q", out.Name)
		}
		var err error
		if scores.tensors[i], err = out.conform(reply.Outputs[at], rows); err != nil {
			return nil, fmt.Errorf("output %q of the model's reply %w", out.Name, err)
		}
	}
	return scores, nil
}

// conform returns the tensor with the axes that the spec gives it.
func (o output) conform(t model.Tensor, rows int) (model.Tensor, error) {
	if t.Type != o.Type {
		return t, fmt.Errorf("is %s, not %s", t.Type, o.Type)
	}
	if len(t.Shape) == 0 || t.Shape[0] != rows {
		return t, fmt.Errorf("has shape %v for %d rows", t.Shape, rows)
	}
	fits := func(have, want int) bool { return have == want && have >= 0 || want == anyLength && have >= 0 }
	if !slices.EqualFunc(t.Shape[1:], o.Shape, fits) {
		if slices.Contains(o.Shape, anyLength) || !slices.Equal(squeeze(t.Shape[1:]), squeeze(o.Shape)) {
			return t, fmt.Errorf("has rows of shape %v, not %v", t.Shape[1:], o.Shape)
		}
		t.Shape = append([]int{rows}, o.Shape...)
	}
	return t, checkValues(t)
}

// maxReplyValues also bounds the empty lists that a shape such as [n, 0] stands for.
const maxReplyValues = 1 << 28

func checkValues(t model.Tensor) error {
	count := 1
	for _, size := range t.Shape {
		if size > maxReplyValues || count*size > maxReplyValues {
			return fmt.Errorf("has shape %v, which is more than %d values", t.Shape, maxReplyValues)
		}
		count *= size
	}
	switch size := t.Type.Size(); {
	case t.Keys != nil:
		return errors.New("is sparse, which is not supported")
	case t.Valid != nil && len(t.Valid) != count:
		return fmt.Errorf("marks %d values as valid or not, but has shape %v", len(t.Valid), t.Shape)
	case size > 0 && len(t.Data) != count*size:
		return fmt.Errorf("has %d bytes, but its shape, %v, needs %d", len(t.Data), t.Shape, count*size)
	case size > 0:
		return nil
	case len(t.Offsets) != count+1 || t.Offsets[0] != 0 || t.Offsets[count] != len(t.Data) || !slices.IsSorted(t.Offsets):
		return fmt.Errorf("does not hold the %d values of its shape, %v", count, t.Shape)
	}
	for i := range count {
		if t.Type != model.Bytes && !utf8.Valid(t.Bytes(i)) {
			return fmt.Errorf("holds %s, which is not UTF-8", suggest.Quote(t.Bytes(i)))
		}
	}
	return nil
}

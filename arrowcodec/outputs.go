package arrowcodec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// output is one of the model's outputs, and the result column that it becomes.
type output struct {
	model.TensorSpec
	field *table.Field
	// trimTo is the input whose unpadded length the rows are cut to.
	trimTo *input
	learnt bool
}

func (c *Codec) resolveOutputs(specs []model.TensorSpec, learnt bool) ([]output, error) {
	outputs := make([]output, len(specs))
	names := make([]string, len(specs))
	columns := []string{wire.ErrorColumn}
	if c.decoupled {
		columns = append(columns, wire.RowColumn)
	}
	for i, spec := range specs {
		field := fieldFor(spec)
		if field == nil || len(spec.Shape) > maxOutputAxes || spec.Type == model.Arrow && c.decoupled {
			return nil, fmt.Errorf("output %q of the model is %s %v, which is not supported",
				spec.Name, spec.Type, spec.Shape)
		}
		field.Name = cmp.Or(c.config.Rename[spec.Name], spec.Name)
		if slices.Contains(columns, field.Name) {
			return nil, fmt.Errorf("the result would have two columns named %q; give output %q another name with %s",
				field.Name, spec.Name, setting.Rename)
		}
		field.Metadata = []table.KeyValue{{Key: wire.OutputKey, Value: spec.Name}}
		outputs[i] = output{TensorSpec: spec, field: field, learnt: learnt}
		names[i] = spec.Name
		columns = append(columns, field.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.config.Rename)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s: the model has no output %q; it has %s",
				setting.Rename, name, errtext.List(names))
		}
	}
	for _, in := range c.inputs {
		for _, name := range c.config.Inputs[in.Name].Trim {
			at := slices.Index(names, name)
			if at < 0 || outputs[at].field.Kind != table.List || isArrow(outputs[at]) {
				return nil, fmt.Errorf("trim: the model has no output %q that is a list; its outputs are %s",
					name, errtext.List(names))
			}
			outputs[at].trimTo = in
		}
	}
	return outputs, nil
}

const maxOutputAxes = 16

func (c *Codec) outputFields() (fields []*table.Field) {
	for _, out := range c.currentOutputs() {
		fields = append(fields, out.field)
	}
	return fields
}

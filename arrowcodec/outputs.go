package arrowcodec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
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

func (p *Plan) resolveOutputs(specs []model.TensorSpec, learnt bool) ([]output, error) {
	outputs := make([]output, len(specs))
	names := make([]string, len(specs))
	columns := []string{wire.ErrorColumn}
	if p.spec.Decoupled {
		columns = append(columns, wire.RowColumn)
	}
	for i, spec := range specs {
		field := fieldFor(spec)
		if field == nil || len(spec.Shape) > maxOutputAxes || spec.Type == model.Arrow && p.spec.Decoupled {
			return nil, fmt.Errorf("output %q of the model is %s %v, which is not supported",
				spec.Name, spec.Type, spec.Shape)
		}
		field.Name = cmp.Or(p.config.Rename[spec.Name], spec.Name)
		if slices.Contains(columns, field.Name) {
			return nil, fmt.Errorf("the result would have two columns named %q; give output %q another name with %s",
				field.Name, spec.Name, setting.Rename)
		}
		field.Metadata = []table.KeyValue{{Key: wire.OutputKey, Value: spec.Name}}
		if len(spec.Features) == 1 && len(spec.Features[0].Categories) == 2 {
			second := spec.Features[0].Categories[1]
			field.Metadata = append(field.Metadata, table.KeyValue{Key: wire.SecondClassKey, Value: second})
		}
		outputs[i] = output{TensorSpec: spec, field: field, learnt: learnt}
		names[i] = spec.Name
		columns = append(columns, field.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Rename)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s: the model has no output %q; it has %s",
				setting.Rename, name, errtext.List(names))
		}
	}
	for _, in := range p.form.declared() {
		for _, name := range p.config.Inputs[in.Name].Trim {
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

// Outputs are the model's columns in a result. They are nil until a model that declares none has answered.
func (c *Codec) Outputs() []*table.Field { return fieldsOf(c.currentOutputs()) }

// DeclaredOutputs are those that the model's Spec has.
func (p *Plan) DeclaredOutputs() []*table.Field { return fieldsOf(p.outputs) }

func fieldsOf(outputs []output) (fields []*table.Field) {
	for _, out := range outputs {
		fields = append(fields, out.field)
	}
	return fields
}

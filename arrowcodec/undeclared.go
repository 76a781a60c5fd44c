package arrowcodec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// undeclaredForm is for a server that takes a tensor for each feature, and does not say of what type.
type undeclaredForm struct {
	frame  *model.DataFrame
	config Config
	// specs have no Type where each column's own decides.
	specs []model.TensorSpec
}

func (p *Plan) planUndeclared() (form, error) {
	inputs, err := byKnownNames(p.config, nil)
	if err != nil {
		return nil, err
	}
	f := &undeclaredForm{frame: p.spec.DataFrame, config: p.config}
	f.config.Features = nil
	f.config.Inputs = map[string]Input{}
	for _, name := range p.config.Features {
		settings := inputs[name]
		stated, typeErr := schema.ParseType(settings.Type)
		absent, err := absentOf(inherit(settings, p.config.defaults()), false)
		if err = cmp.Or(typeErr, err); err != nil {
			return nil, fmt.Errorf("inputs: %s: %w", name, err)
		}
		wanted := feature{Want: pick.Want{Name: columnOr(settings.Columns, name), Absent: absent}, input: name}
		spec := model.TensorSpec{Name: name}
		switch {
		case stated != schema.Unknown:
			spec.Type = stated.InTensor()
		case len(settings.Categories) > 0:
			spec.Type = model.Float64
			wanted.isCategorical = true
		default:
			wanted.typing = ownIfPlain
		}
		settings.Type = ""
		settings.Columns = []string{wanted.Name}
		f.config.Inputs[name] = settings
		f.specs = append(f.specs, spec)
		p.features = append(p.features, wanted)
	}
	return f, nil
}

func (f *undeclaredForm) declared() []*input { return nil }

func (f *undeclaredForm) bind(fields []*table.Field) (encoder, []error) {
	typed, err := f.typedAs(fields)
	if err != nil {
		return nil, []error{err}
	}
	e, problems := typed.bind(fields)
	for _, in := range typed.inputs {
		e.(*tensorEncoder).leftOut += " " + in.Type.String()
	}
	return e, problems
}

func (f *undeclaredForm) typedAs(fields []*table.Field) (*tensorForm, error) {
	specs := slices.Clone(f.specs)
	for i := range specs {
		settings := inherit(f.config.Inputs[specs[i].Name], f.config.defaults())
		if specs[i].Type == 0 {
			specs[i].Type = f.typeFor(fields[i], settings)
		}
	}
	inputs, err := resolveInputs(specs, f.frame, f.config)
	return newTensorForm(inputs), err
}

// typeFor sends the integers of a data frame as floats, unless they cannot be null: the type
// must not depend on which rows share a batch. A null by itself is a float, as in pandas.
func (f *undeclaredForm) typeFor(field *table.Field, settings Input) model.DataType {
	own := schema.Unknown
	if field != nil {
		own = schema.TypeOf(field)
	}
	neverNull := settings.Nulls == NullsReject || settings.Nulls == NullsFill || settings.Nulls == "" && f.frame == nil
	switch {
	case own == schema.Unknown && settings.Fill != nil:
		own = cells.Guess(fmt.Append(nil, settings.Fill))
	case own == schema.Integer && neverNull && !field.Is(table.FromJSON):
		if values := field.Decoded(); !values.Signed && values.Width == 8 {
			return model.Uint64
		}
		return model.Int64
	}
	if own == schema.Unknown || own == schema.Integer {
		return model.Float64
	}
	return own.InTensor()
}

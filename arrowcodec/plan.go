package arrowcodec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// Plan says, for one model, where each input comes from and what the result holds. It is made
// from the settings alone, and never changes.
type Plan struct {
	spec   model.Spec
	config Config
	form   form
	// features are the columns that the form asks for.
	features []feature
	picks    pick.Config
	// outputs is nil for a model that declares none.
	outputs []output
}

// form is one of the two codecs: tensors, or a data frame.
type form interface {
	// bind takes the types of the picked columns. It returns all that keeps them from fitting the model.
	bind(fields []*table.Field) (encoder, []error)
	// explain has a line for each feature, which describe starts.
	explain(sources []pick.Source, line func(cells ...string))
	// declared are the inputs that an output can be trimmed to.
	declared() []*input
}

// encoder makes the model's inputs of columns that have certain types.
type encoder interface {
	// group is the same for all encoders whose rows can share a batch.
	group() string
	encode(p *part, batch table.Batch) error
	// measure returns a row's bytes, and appends its variable shapes. isAlike says that all rows have the same.
	measure(p *part, row int, shapes []byte) (size int, _ []byte, isAlike bool)
	add(b *Batch, p *part, from, to int)
}

// feature is one column that a form asks for.
type feature struct {
	pick.Want
	typing typing
	// input is the name that its settings go by.
	input string
	// isCategorical says that it has unknown categories to count.
	isCategorical bool
	// mayWiden says that the model takes numbers as they come, so that a job's gaps still change their type.
	mayWiden bool
	// hasCategories says that the model needs only their codes.
	hasCategories bool
	// categories are those by which its cells are read, if any.
	categories map[string]int
	// takesNumbers says that any text is read as a cell is.
	takesNumbers bool
	// standsForNull is nil if nothing does.
	standsForNull func(*table.Array, int) bool
}

// NewPlan checks the config against the model.
func NewPlan(spec model.Spec, config Config) (p *Plan, err error) {
	config.MaxMessageBytes = cmp.Or(config.MaxMessageBytes, wire.MaxDecodedBytes)
	p = &Plan{spec: spec, config: config}
	p.picks = pick.Config{KeptAs: setting.Keep.String(), MaxBytes: config.MaxMessageBytes}
	p.picks.Keep, err = Wants(config, config.Keep)
	if err == nil && len(spec.Inputs) == 0 && !p.NeedsNoCall() {
		err = p.checkUndeclared()
	}
	switch {
	case err != nil:
	case p.NeedsNoCall():
		p.form, err = p.planNothing()
	case spec.Takes != model.Tensors:
		p.form, err = p.planFrame()
	case len(spec.Inputs) == 0:
		p.form, err = p.planUndeclared()
	default:
		p.form, err = p.planTensors()
	}
	if err != nil {
		return nil, err
	}
	for _, f := range p.features {
		f.IsUntyped = f.typing.takesOwn(schema.Integer, true)
		f.IsKeptToo = schema.Place(f.input, spec.Paths) >= 0
		p.picks.Features = append(p.picks.Features, f.Want)
	}
	if len(spec.Outputs) > 0 {
		p.outputs, err = p.resolveOutputs(spec.Outputs, false)
	}
	return p, err
}

func (p *Plan) checkUndeclared() error {
	goesByName := p.spec.Takes == model.Frame || p.spec.Takes == model.Records
	switch {
	case len(p.config.Features) > 0:
	case p.config.Keep == nil && p.spec.Takes != model.Array:
		return fmt.Errorf("the model declares no inputs; "+
			"name the columns that it takes with %s A,B, or those that it does not with %s ID",
			setting.Features, setting.Keep)
	case !goesByName:
		return fmt.Errorf("the model does not name its features, and rows have no order that can be trusted; "+
			"name them in the order of training with %s A,B", setting.Features)
	}
	for _, name := range slices.Sorted(maps.Keys(p.config.Inputs)) {
		if p.config.Inputs[name].Constant != nil {
			return fmt.Errorf("inputs: %s: a constant is for a model that declares its inputs", name)
		}
	}
	return nil
}

// Untyped has, for each feature whose type is left to its values, the name that its settings go by. The
// others are empty.
func (p *Plan) Untyped() (inputs []string) {
	for w, f := range p.features {
		if p.picks.Features[w].IsUntyped {
			inputs = append(inputs, f.input)
		} else {
			inputs = append(inputs, "")
		}
	}
	return inputs
}

// MayWiden is as Untyped, for a data frame's numbers. pandas holds small integers as floats if any is missing.
func (p *Plan) MayWiden() []string {
	inputs := make([]string, len(p.features))
	for w, f := range p.features {
		if f.mayWiden {
			inputs[w] = f.input
		}
	}
	return inputs
}

// NewPicker takes the features and the kept columns from each row.
func (p *Plan) NewPicker() *pick.Picker { return pick.New(p.picks) }

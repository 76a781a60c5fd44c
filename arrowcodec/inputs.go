package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// input is one of the model's tensors, and the columns that it asks for.
type input struct {
	model.TensorSpec
	index int
	// width is the number of values in a row, unless that is variable.
	width    int
	variable bool
	frame    *model.DataFrame
	// slots fill a row from left to right. A mask has none.
	slots []slot
	// whole, if set, lets one list column stand in for all the slots.
	whole *slot
	// constant is set for an input that no column feeds.
	constant *constant
}

// slot asks for one column.
type slot struct {
	column string
	// feature is the one position that the slot fills. Without it, the slot is
	// as wide as its column.
	feature *model.Feature
	// ofTensor says that column is just the tensor's name.
	ofTensor bool
	rule     *rule
	// want is its place among the columns that are picked.
	want int
}

// label names what a slot feeds, for messages.
func (in *input) label(s *slot) string {
	if s.feature != nil && s.feature.Name != "" {
		return fmt.Sprintf("feature %q", s.feature.Name)
	}
	return fmt.Sprintf("input %q", in.Name)
}

// resolveInputs does all the binding that needs no message.
func resolveInputs(specs []model.TensorSpec, frame *model.DataFrame, config Config) ([]*input, error) {
	inputs := make([]*input, len(specs))
	var known []string
	for i, spec := range specs {
		inputs[i] = &input{TensorSpec: spec, index: i, frame: frame}
		inputs[i].setShape(spec.Shape)
		if err := inputs[i].check(); err != nil {
			return nil, fmt.Errorf("input %q of the model: %w", spec.Name, err)
		}
		known = append(append(known, spec.Name), featureNames(spec)...)
	}
	var err error
	config.Inputs, err = byKnownNames(config, known)
	if err != nil {
		return nil, err
	}

	if err := resolveConstants(inputs, config); err != nil {
		return nil, err
	}
	needsNoColumn := func(in *input) bool { return in.constant != nil || isMask(in.Name, config) }
	fed := slices.DeleteFunc(slices.Clone(inputs), needsNoColumn)
	var fedSpecs []model.TensorSpec
	for _, in := range fed {
		fedSpecs = append(fedSpecs, in.TensorSpec)
	}
	columns, err := featureColumns(fedSpecs, config.Features)
	if err != nil {
		return nil, err
	}
	masks := map[*input]*input{}
	for i, in := range fed {
		if err := in.resolve(config, columns[i], len(fed) == 1); err != nil {
			return nil, err
		}
		if err := in.linkMask(inputs, masks); err != nil {
			return nil, err
		}
	}
	return inputs, cmp.Or(checkMasksAreFed(inputs, masks), checkPadding(inputs))
}

func (in *input) setShape(shape []int) {
	in.Shape = shape
	in.variable = in.Sparse || slices.Contains(shape, anyLength)
	if !in.variable {
		in.width = tensors.Product(shape)
	}
}

func (in *input) check() error {
	switch {
	case in.Type.Size() == 0 && !tensors.IsText(in.Type):
		return fmt.Errorf("its type, %s, is not supported", in.Type)
	case slices.ContainsFunc(in.Shape, func(size int) bool { return size <= 0 && size != anyLength }):
		return fmt.Errorf("its shape, %v, holds no values", in.Shape)
	case !tensors.FitsLimit(in.Shape, tensors.MaxValues) && !in.Sparse:
		return fmt.Errorf("its shape, %v, holds more than %d values", in.Shape, tensors.MaxValues)
	case in.Sparse && (len(in.Shape) != 1 || !number.IsFloatType(in.Type)):
		return errors.New("a sparse input needs one axis, and floats")
	case len(in.Features) > 0 && len(in.Features) != in.width:
		return fmt.Errorf("it has %d features, but its shape, %v, holds %d", len(in.Features), in.Shape, in.width)
	}
	return nil
}

func (in *input) resolve(config Config, columns []string, alone bool) error {
	own := config.Inputs[in.Name]
	settings := inherit(own, config.defaults())
	if len(own.Columns) > 0 {
		if len(columns) > 0 {
			return fmt.Errorf("both %s and inputs: give columns for %q; use one of them", setting.Features, in.Name)
		}
		var err error
		columns, err = inModelOrder(own.Columns, featureNames(in.TensorSpec))
		if err != nil {
			return err
		}
	}

	if len(columns) == 1 && columns[0] != in.Name && len(in.Features) != 1 {
		settings = withColumnSettings(settings, config.Inputs[columns[0]])
	}
	if err := in.adapt(config, &settings, len(columns)); err != nil {
		return fmt.Errorf("input %q: %w", in.Name, err)
	}
	if len(in.Features) > 0 && (len(columns) == in.width || len(columns) == 0 && featureNames(in.TensorSpec) != nil) {
		err := in.resolveFeatures(config, settings, columns)
		if err != nil || len(columns) > 0 || in.needsColumns(config) {
			return err
		}
	} else if in.needsColumns(config) {
		return fmt.Errorf("input %q has settings or categories for single features, "+
			"so it needs a column for each of its %d: name them in %s", in.Name, in.width, setting.Features)
	}

	rule, err := newRule(in, settings, nil)
	if err != nil {
		return fmt.Errorf("input %q: %w", in.Name, err)
	}
	for _, column := range columns {
		s := slot{column: column, rule: rule}
		if own, ok := config.Inputs[column]; ok && len(columns) > 1 {
			s.rule, err = newRule(in, withColumnSettings(settings, own), nil)
			if err != nil {
				return fmt.Errorf("column %q: %w", column, err)
			}
		}
		in.slots = append(in.slots, s)
	}
	if len(columns) > 0 {
		return nil
	}
	whole := slot{column: in.Name, ofTensor: true, rule: rule}
	if len(in.slots) == 0 {
		in.slots = []slot{whole}
	}
	if alone {
		in.whole = &whole
	}
	return nil
}

// adapt settles what the settings change about the tensor itself.
func (in *input) adapt(config Config, settings *Input, columns int) error {
	in.Optional = in.Optional && columns == 0
	if columns > 1 && in.variable && !in.Sparse {
		shape, ok := solveShape(nil, in.Shape, columns)
		if !ok {
			return fmt.Errorf("%d columns do not fill its shape, %v", columns, in.Shape)
		}
		in.setShape(shape)
	}
	if settings.Pad == nil && in.variable && !in.Sparse {
		settings.Pad = config.Pad
	}
	if settings.Fill == nil && settings.Nulls == NullsMask {
		settings.Fill = settings.Pad
	}
	switch {
	case settings.Pad == nil && (settings.PadTo != nil || settings.Trim != nil):
		return errors.New("pad_to and trim need pad")
	case settings.Pad != nil && (len(in.Shape) == 0 || in.Sparse || len(in.Features) > 0 || columns > 1):
		return errors.New("pad is for an input that one list feeds")
	case settings.Type != "":
		return errors.New("type is for a Python model, or one that declares no inputs")
	}
	return nil
}

func (in *input) resolveFeatures(config Config, settings Input, columns []string) error {
	for i := range in.Features {
		s := slot{column: in.Features[i].Name, feature: &in.Features[i]}
		own := config.Inputs[s.feature.Name]
		switch {
		case len(own.Columns) > 1:
			return fmt.Errorf("inputs: %s takes one column, not %d", in.label(&s), len(own.Columns))
		case len(own.Columns) == 1 && s.feature.Name != in.Name:
			s.column = own.Columns[0]
		case len(columns) > 0:
			s.column = columns[i]
		}
		if _, hasOwn := config.Inputs[s.feature.Name]; !hasOwn {
			own = config.Inputs[s.column]
		}
		var err error
		s.rule, err = newRule(in, inherit(own, settings), s.feature)
		if err != nil {
			return fmt.Errorf("%s: %w", in.label(&s), err)
		}
		in.slots = append(in.slots, s)
	}
	return nil
}

// needsColumns reports whether the features differ in ways that one list could not carry.
func (in *input) needsColumns(config Config) bool {
	return slices.ContainsFunc(in.Features, func(f model.Feature) bool {
		_, configured := config.Inputs[f.Name]
		return configured || len(f.Categories) > 0
	})
}

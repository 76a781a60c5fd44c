package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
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
	// typed is set for a column of a typed data frame.
	typed *typedInput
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
	// nulls counts those that were seen.
	nulls *atomic.Int64
}

// label names what a slot feeds, for messages.
func (in *input) label(s *slot) string {
	if s.feature != nil && s.feature.Name != "" {
		return fmt.Sprintf("feature %q", s.feature.Name)
	}
	return fmt.Sprintf("input %q", in.Name)
}

func (in *input) featureNames() []string {
	var names []string
	for _, feature := range in.Features {
		if feature.Name == "" {
			return nil
		}
		names = append(names, feature.Name)
	}
	return names
}

// resolveInputs does all the binding that needs no message.
func resolveInputs(specs []model.TensorSpec, frame *model.DataFrame, config Config) ([]*input, error) {
	inputs := make([]*input, len(specs))
	var known []string
	for i, spec := range specs {
		inputs[i] = &input{TensorSpec: spec, index: i, frame: frame}
		inputs[i].setShape(spec.Shape)
		if isTyped(frame) {
			inputs[i].makeTyped()
		}
		if err := inputs[i].check(); err != nil {
			return nil, fmt.Errorf("input %q of the model: %w", spec.Name, err)
		}
		known = append(append(known, spec.Name), inputs[i].featureNames()...)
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
	columns, err := featureColumns(fed, config.Features)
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
	return inputs, checkMasksAreFed(inputs, masks)
}

// byKnownNames spells the keys of config.Inputs as the model or config.Features does.
func byKnownNames(config Config, known []string) (map[string]Input, error) {
	known = append(known, config.Features...)
	for _, settings := range config.Inputs {
		known = append(known, settings.Columns...)
	}
	inputs := maps.Clone(config.Inputs)
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		if slices.Contains(known, name) {
			continue
		}
		at := slices.IndexFunc(known, func(own string) bool { return table.FoldName(own) == table.FoldName(name) })
		if at < 0 {
			return nil, fmt.Errorf("%q has settings, but the model has no input or feature of that name%s; it has %s",
				name, errtext.Nearest(name, known), errtext.List(known))
		}
		if _, isTaken := inputs[known[at]]; isTaken {
			return nil, fmt.Errorf("%q and %q both have settings, and are one feature; spell them alike",
				name, known[at])
		}
		inputs[known[at]] = inputs[name]
		delete(inputs, name)
	}
	return inputs, nil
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
	case in.typed != nil && (len(in.Shape) > 0 || len(in.Features) > 0):
		return errors.New("a column of a typed data frame has no shape")
	case in.Type.Size() == 0 && !tensors.IsText(in.Type) && in.typed == nil:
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

// featureColumns deals Config.Features out to the inputs.
func featureColumns(fed []*input, features []string) ([][]string, error) {
	columns := make([][]string, len(fed))
	if len(features) == 0 {
		return columns, nil
	}
	if len(fed) == 1 {
		ordered, err := inModelOrder(features, fed[0].featureNames())
		return [][]string{ordered}, err
	}
	names := make([]string, len(fed))
	for i, in := range fed {
		names[i] = in.Name
	}
	required := slices.DeleteFunc(slices.Clone(fed), func(in *input) bool { return in.Optional })
	if len(required) < len(fed) && len(required) == len(features) {
		dealt, err := featureColumns(required, features)
		for i := range dealt {
			columns[slices.Index(fed, required[i])] = dealt[i]
		}
		return columns, err
	}
	if len(features) != len(fed) {
		return nil, fmt.Errorf("%s names %d columns, but the model has %d inputs (%s); name one for each, or use %s",
			setting.Features, len(features), len(fed), errtext.List(names), setting.Inputs)
	}
	ordered, err := inModelOrder(features, names)
	for i := range ordered {
		columns[i] = ordered[i : i+1]
	}
	return columns, err
}

// inModelOrder keeps a column that has one of the model's own names from
// feeding any other position.
func inModelOrder(columns, names []string) ([]string, error) {
	if len(columns) != len(names) {
		return columns, nil
	}
	position := map[string]int{}
	for i, name := range names {
		position[table.FoldName(name)] = i
	}
	ordered := make([]string, len(names))
	misplaced := -1
	for i, column := range columns {
		at, named := position[table.FoldName(column)]
		if table.FoldName(column) == table.FoldName(names[i]) {
			at = i
		}
		if named {
			ordered[at] = column
			if at != i {
				misplaced = i
			}
		}
	}
	switch {
	case misplaced < 0:
		return columns, nil
	case !slices.Contains(ordered, ""):
		return ordered, nil
	}
	return nil, fmt.Errorf("%s has %q where the model has %q; give the columns in the model's order: %s",
		setting.Features, columns[misplaced], names[misplaced], errtext.List(names))
}

func (in *input) resolve(config Config, columns []string, alone bool) error {
	own := config.Inputs[in.Name]
	settings := inherit(own, config.defaults())
	if len(own.Columns) > 0 {
		if len(columns) > 0 {
			return fmt.Errorf("both %s and inputs: give columns for %q; use one of them", setting.Features, in.Name)
		}
		var err error
		columns, err = inModelOrder(own.Columns, in.featureNames())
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
	if len(in.Features) > 0 && (len(columns) == in.width || len(columns) == 0 && in.featureNames() != nil) {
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
		s := slot{column: column, rule: rule, nulls: new(atomic.Int64)}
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
	whole := slot{column: in.Name, ofTensor: true, rule: rule, nulls: new(atomic.Int64)}
	if len(in.slots) == 0 {
		in.slots = []slot{whole}
	}
	if alone && in.typed == nil {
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
	case in.typed != nil && columns > 1:
		return errors.New("it is one column of a data frame, and cannot be fed by several")
	case in.typed != nil:
		return in.typed.state(settings.Type)
	case settings.Type != "":
		return errors.New("type is for a Python model, or one that declares no inputs")
	}
	return nil
}

func (in *input) resolveFeatures(config Config, settings Input, columns []string) error {
	for i := range in.Features {
		s := slot{column: in.Features[i].Name, feature: &in.Features[i], nulls: new(atomic.Int64)}
		own := config.Inputs[s.feature.Name]
		switch {
		case len(own.Columns) > 1:
			return fmt.Errorf("inputs: %s takes one column, not %d", in.label(&s), len(own.Columns))
		case len(own.Columns) == 1 && s.feature.Name != in.Name:
			s.column = own.Columns[0]
		case len(columns) > 0:
			s.column = columns[i]
		}
		var err error
		s.rule, err = newRule(in, inherit(config.settingsOf(s.feature.Name, s.column), settings), s.feature)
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

// inherit gives own the null policy of parent, unless it has or implies one.
func inherit(own, parent Input) Input {
	own.Unknown = cmp.Or(own.Unknown, parent.Unknown)
	if own.Missing == nil {
		own.Missing = parent.Missing
	}
	if own.Nulls == "" && own.Fill == nil && own.Pad != nil && parent.Nulls == NullsReject {
		// A mask is then only for the padding.
		own.Nulls = NullsReject
	}
	if own.Nulls == "" && own.Fill == nil && own.Mask == "" {
		own.Nulls = parent.Nulls
		own.Fill = parent.Fill
		own.Mask = parent.Mask
	}
	if own.Fill == nil && (own.Mask != "" || own.Nulls == NullsFill) {
		own.Fill = parent.Fill
	}
	switch {
	case own.Mask != "":
		own.Nulls = cmp.Or(own.Nulls, NullsMask)
	case own.Fill != nil:
		own.Nulls = cmp.Or(own.Nulls, NullsFill)
	}
	return own
}

// withColumnSettings lays what a column says of its values over the settings of its input.
func withColumnSettings(settings, column Input) Input {
	column = inherit(column, settings)
	settings.Nulls = column.Nulls
	settings.Fill = column.Fill
	settings.Mask = cmp.Or(column.Mask, settings.Mask)
	settings.Missing = column.Missing
	settings.Unknown = column.Unknown
	settings.Type = cmp.Or(column.Type, settings.Type)
	if column.Categories != nil {
		settings.Categories = column.Categories
	}
	return settings
}

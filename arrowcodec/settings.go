package arrowcodec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// This file finds the settings of each input, for both codecs.

// byKnownNames spells the keys of config.Inputs as the model or config.Features does.
func byKnownNames(config Config, known []string) (map[string]Input, error) {
	known = append(known, config.Features...)
	for _, settings := range config.Inputs {
		known = append(known, settings.Columns...)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	inputs := maps.Clone(config.Inputs)
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		if slices.Contains(known, name) {
			continue
		}
		at := schema.Place(name, known)
		if own := inputs[name]; at < 0 && own.Absent != "" && reflect.DeepEqual(own, Input{Absent: own.Absent}) {
			// It may be meant for a kept column, or a lookup's key.
			continue
		}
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

// featureColumns deals Config.Features out to the inputs.
func featureColumns(fed []model.TensorSpec, features []string) ([][]string, error) {
	columns := make([][]string, len(fed))
	if len(features) == 0 {
		return columns, nil
	}
	if len(fed) == 1 {
		ordered, err := inModelOrder(features, featureNames(fed[0]))
		return [][]string{ordered}, err
	}
	names := make([]string, len(fed))
	for i, in := range fed {
		names[i] = in.Name
	}
	required := slices.DeleteFunc(slices.Clone(fed), func(in model.TensorSpec) bool { return in.Optional })
	if len(required) < len(fed) && len(required) == len(features) {
		dealt, err := featureColumns(required, features)
		for i := range dealt {
			columns[slices.Index(names, required[i].Name)] = dealt[i]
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

// inherit gives own the null policy of parent, unless it has or implies one.
func inherit(own, parent Input) Input {
	own.Unknown = cmp.Or(own.Unknown, parent.Unknown)
	own.Absent = cmp.Or(own.Absent, parent.Absent)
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
	settings.Absent = column.Absent
	settings.Type = cmp.Or(column.Type, settings.Type)
	if column.Categories != nil {
		settings.Categories = column.Categories
	}
	return settings
}

// featureNames is nil unless all have one.
func featureNames(in model.TensorSpec) []string {
	var names []string
	for _, feature := range in.Features {
		if feature.Name == "" {
			return nil
		}
		names = append(names, feature.Name)
	}
	return names
}

// absentOf takes settings that have inherited the defaults.
func absentOf(settings Input, isOptional bool) (pick.Absent, error) {
	switch {
	case settings.Absent != "" && settings.Absent != AbsentNull && settings.Absent != AbsentFail:
		return 0, fmt.Errorf("%s is %q; use null or fail", setting.Absent, settings.Absent)
	case isOptional:
		return pick.LeftOut, nil
	case settings.Absent == AbsentNull:
		return pick.IsNull, nil
	case settings.Absent == AbsentFail:
		return pick.Fails, nil
	case settings.Fill != nil && settings.Nulls == NullsFill:
		return pick.IsFilled, nil
	}
	return pick.Unsaid, nil
}

// Wants are for names that are no features, and so have no fill: those to keep, or a lookup's key.
func Wants(c Config, names []string) (wants []pick.Want, err error) {
	if names != nil {
		wants = []pick.Want{}
	}
	for _, name := range names {
		absent, err := absentOf(Input{Absent: cmp.Or(c.settingsOf(name).Absent, c.Absent)}, false)
		if err != nil {
			return nil, err
		}
		if name != wire.ErrorColumn {
			wants = append(wants, pick.Want{Name: name, Absent: absent})
		}
	}
	return wants, nil
}

// columnOr is the first of the columns, or the input's own name if there is none.
func columnOr(columns []string, name string) string {
	if len(columns) == 0 {
		return name
	}
	return columns[0]
}

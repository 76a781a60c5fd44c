package arrowcodec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

var columnTypes = map[string]model.DataType{
	"number": model.Float64, "integer": model.Int64, "text": model.Text, "boolean": model.Bool,
	"nullable_boolean": model.Bool, "json": model.JSON, "datetime": model.DateTime, "bytes": model.Bytes,
}

func checkTypeName(name string) error {
	if name != "" && columnTypes[name] == 0 {
		return fmt.Errorf("type %q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(columnTypes)), ", "))
	}
	return nil
}

func checkUndeclared(config Config) error {
	if len(config.Features) == 0 && config.Keep == nil {
		return fmt.Errorf("the model declares no inputs; "+
			"name the columns that it takes with %s A,B, or those that it does not with %s ID",
			setting.Features, setting.Keep)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Inputs)) {
		if err := checkTypeName(config.Inputs[name].Type); err != nil {
			return fmt.Errorf("inputs: %s: %w", name, err)
		}
		if config.Inputs[name].Constant != nil {
			return fmt.Errorf("inputs: %s: a constant is for a model that declares its inputs", name)
		}
		if len(config.Features) > 0 && !slices.Contains(config.Features, name) {
			return fmt.Errorf("inputs: %q is not among %s%s",
				name, setting.Features, errtext.Nearest(name, config.Features))
		}
	}
	return nil
}

// unnamedIndex is what pandas calls its row numbers in CSV and in Parquet.
var unnamedIndex = regexp.MustCompile(`^(|__index_level_\d+__)$`)

// warnOfLateColumns is for those that the message lacked which has fixed the inputs. The caller has the lock.
func (c *Codec) warnOfLateColumns(p *plan, fields []*table.Field) {
	for at, f := range fields {
		isFed := slices.ContainsFunc(p.sources, func(s *source) bool { return s.column.path[0] == at })
		isKept := slices.ContainsFunc(p.kept, func(kept *column) bool { return kept.path[0] == at })
		isOwn := f.Name == wire.ErrorColumn || f.Is(table.LookedUp|table.Inner) || unnamedIndex.MatchString(f.Name)
		if !isFed && !isKept && !isOwn && c.isNews("late "+f.Name) {
			c.log.Warn(fmt.Sprintf("a column does not reach the model, as the first message lacked it; "+
				"name all that it takes with %s", setting.Features), "column", f.Name)
		}
	}
}

// bindUndeclared makes an input of each column that the user has not set aside.
func (c *Codec) bindUndeclared(t *table.Table) *plan {
	index := newColumnIndex(t.Schema.Fields)
	names := c.config.Features
	if len(names) == 0 {
		for _, name := range c.config.Keep {
			if kept, err := index.findKept(name); err == nil {
				kept.consumed = true
			}
		}
		names = namesOf(slices.DeleteFunc(index.own(), func(c *column) bool {
			return c.consumed || c.name == wire.ErrorColumn
		}))
		if isTyped(c.frame) {
			names = slices.DeleteFunc(names, unnamedIndex.MatchString)
		}
	}
	config := c.config
	config.Features = nil
	config.Inputs = maps.Clone(config.Inputs)
	specs := make([]model.TensorSpec, len(names))
	for i, name := range names {
		settings := config.Inputs[name]
		specs[i] = model.TensorSpec{Name: name, Type: columnTypes[settings.Type]}
		if isTyped(c.frame) {
			specs[i].Type = model.Arrow
		} else {
			settings.Type = ""
		}
		if specs[i].Type == 0 {
			specs[i].Type = model.JSON
			if found, _ := index.find(&slot{column: append(settings.Columns, name)[0]}); found != nil {
				specs[i].Type = c.typeFor(found, t, inherit(settings, config.defaults()))
			}
		}
		if config.Inputs == nil {
			config.Inputs = map[string]Input{}
		}
		// Naming the column keeps the only list from standing in for it.
		settings.Columns = append(slices.Clip(settings.Columns), name)[:max(1, len(settings.Columns))]
		config.Inputs[name] = settings
	}
	inputs, err := resolveInputs(specs, c.frame, config)
	if len(specs) == 0 {
		err = fmt.Errorf("%s leaves no column for the model", setting.Keep)
	}
	p := c.bind(t, inputs)
	if err != nil {
		p.problems = append(p.problems, err)
		p.failure = err.Error()
	}
	return p
}

// typeFor sends the integers of a data frame as floats, unless they cannot be
// null: the type must not depend on which rows share a batch.
func (c *Codec) typeFor(found *column, t *table.Table, settings Input) model.DataType {
	if len(settings.Categories) > 0 {
		return model.Float64
	}
	if guessed, ok := guessType(found, t); ok {
		return guessed
	}
	neverNull := settings.Nulls == NullsReject || settings.Nulls == NullsFill || settings.Nulls == "" && c.frame == nil
	switch f := found.field.Decoded(); {
	case f.Kind == table.Int && neverNull && !f.Is(table.FromJSON):
		if !f.Signed && f.Width == 8 {
			return model.Uint64
		}
		return model.Int64
	case isNumeric(f):
		return model.Float64
	case f.Kind == table.Bool:
		return model.Bool
	case f.IsText():
		return model.Text
	case f.IsBinary():
		return model.Bytes
	case f.Kind == table.Date || f.Kind == table.Timestamp:
		return model.DateTime
	}
	return model.JSON
}

func describeInputs(inputs []*input) string {
	described := make([]string, len(inputs))
	for i, in := range inputs {
		described[i] = errtext.Quote(in.Name) + " " + in.describeValues(&in.slots[0])
	}
	return strings.Join(described, ", ")
}

package arrowcodec

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	// maxProblems is how many faults of a schema are spelled out.
	maxProblems = 20
	// maxProblemsInRow is how many of them go into a row's error.
	maxProblemsInRow = 3
)

// plan is how the messages of one schema feed the model and the result.
type plan struct {
	// inputs are those that are sent, and group tells which they are.
	inputs  []*input
	group   string
	sources []*source
	kept    []*column
	// conversions come before the sources are encoded.
	conversions []conversion
	// tensorCount includes the inputs that are left out.
	tensorCount int
	// isProvisional says that some cells have not yet shown their type.
	isProvisional bool
	// failedBefore is the column that says which rows arrived as failed.
	failedBefore *column

	// keysMayLack is for JSON. Columns are then made up for the keys that are absent, and follow the
	// table's own. Rows are checked for a feature if they need one, and for objects in the parents.
	keysMayLack, needsAFeature bool
	ownColumns                 int
	absent                     []*table.Field
	parents                    []*column
	// unused names the columns that feed nothing.
	unused []string

	// problems fail every row, with failure as the reason.
	problems []error
	failure  string
	notes    []string

	resultSchema atomic.Pointer[table.Schema]
}

type binder struct {
	*plan
	columns *columnIndex
	// sample is the first table of the schema.
	sample *table.Table
	// lacking says what is missing, for a JSON message that turns out to have no feature at all.
	lacking []error
	// textColumn is the codec's.
	textColumn string
}

func (c *Codec) bind(t *table.Table, inputs []*input) *plan {
	fields := t.Schema.Fields
	b := binder{plan: &plan{}, columns: newColumnIndex(fields), sample: t, textColumn: c.textColumn}
	b.ownColumns = len(fields)
	b.keysMayLack = table.KeysTraits(fields)&table.KeysMayLack != 0
	b.needsAFeature = table.KeysTraits(fields) == table.KeysMayLack
	b.bindErrorColumn()
	for _, in := range inputs {
		for _, s := range in.slots {
			for _, match := range b.columns.exact[s.column] {
				match.reserved = true
			}
		}
	}
	for _, in := range inputs {
		if b.bindInput(in) {
			b.inputs = append(b.inputs, in)
		} else {
			b.group += fmt.Sprint("-", in.index)
		}
	}
	if len(b.inputs) == 0 && len(inputs) > 0 {
		b.report(b.missing(inputs[0], &inputs[0].slots[0]))
	}
	if len(b.sources) == 1 && b.sources[0].input.AnyText && len(b.problems) == 0 && t.Rows() > 0 {
		c.textColumn = b.sources[0].column.name
	}
	b.tensorCount = len(inputs)
	if b.needsAFeature && len(b.absent) == len(b.sources) && len(b.lacking) > 0 {
		b.problems = b.lacking
	}
	if b.keysMayLack {
		b.findParents()
		b.unused = b.columns.unused()
	}
	b.bindKept(c.config.Keep, c.currentOutputs(), c.decoupled)
	b.planConversions(len(fields) + len(b.absent))
	b.findPlainFloats()
	if len(b.problems) > 0 {
		b.failure = summarize(b.problems, maxProblemsInRow, "; ")
	}
	return b.plan
}

func summarize(problems []error, limit int, separator string) string {
	text := problems[0].Error()
	for _, problem := range problems[1:min(len(problems), limit)] {
		text += separator + problem.Error()
	}
	if rest := len(problems) - limit; rest > 0 {
		text += fmt.Sprintf("%sand %d more", separator, rest)
	}
	return text
}

func (b *binder) report(err error) { b.problems = append(b.problems, err) }

func (b *binder) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

func (b *binder) bindErrorColumn() {
	for _, c := range b.columns.exact[wire.ErrorColumn] {
		c.consumed = true
		if values := c.field.Decoded(); b.failedBefore != nil || !values.IsText() && values.Kind != table.Null {
			b.report(fmt.Errorf("column %q is reserved for one text column that says why a row failed; rename yours",
				c.name))
			continue
		}
		b.failedBefore = c
	}
}

// bindInput reports false for an optional input that is left out.
func (b *binder) bindInput(in *input) bool {
	var sources []*source
	var missing []*slot
	for i := range in.slots {
		s := &in.slots[i]
		switch c, err := b.columns.find(s); {
		case err != nil:
			b.report(err)
		case c == nil:
			missing = append(missing, s)
		default:
			c.consumed = true
			if c.name != s.column {
				b.note("column %s feeds %s, as its name is a near match", errtext.Quote(c.name), in.label(s))
			}
			sources = append(sources, newSource(in, s, c))
		}
	}
	if len(missing) == 1 && in.AnyText && in.whole != nil {
		b.bindOnlyText(in)
		return true
	}
	if len(missing) == len(in.slots) && in.whole != nil && b.bindOnlyList(in) {
		return true
	}
	if len(missing) == len(in.slots) && in.Optional && len(missing) > 0 {
		b.note("optional input %q is not sent, as no column has its name", in.Name)
		return false
	}
	problems := &b.problems
	if b.keysMayLack && len(sources)+len(missing) == len(in.slots) {
		problems = &b.lacking
		sources = b.withAbsent(in, sources)
	}
	for _, s := range missing {
		*problems = append(*problems, b.missing(in, s))
	}
	if in.typed == nil {
		readMisfitsAsText(in, sources)
	}
	if in.typed != nil && len(sources) > 0 {
		if err := b.bindTyped(sources[0]); err != nil {
			b.report(err)
		}
	} else if len(sources) == len(in.slots) && len(sources) > 0 {
		b.problems = append(b.problems, arrange(in, sources)...)
	} else if !in.Sparse {
		b.problems = append(b.problems, misfits(sources)...)
	}
	b.sources = append(b.sources, sources...)
	return true
}

// bindOnlyList feeds a model's one input from the one list column that fits it.
func (b *binder) bindOnlyList(in *input) bool {
	var fitting []*source
	for _, c := range b.columns.all {
		if len(c.path) == 2 && isVector(b.columns.top[c.path[0]].field) {
			continue
		}
		if s := newSource(in, in.whole, c); s.isListLike() && len(arrange(in, []*source{s})) == 0 {
			if c.name == in.Name {
				fitting = []*source{s}
				break
			}
			fitting = append(fitting, s)
		}
	}
	if len(fitting) != 1 {
		return false
	}
	s := fitting[0]
	s.column.consumed = true
	b.sources = append(b.sources, s)
	b.note("column %s feeds all of input %q, in order, as it is the only list that fits",
		errtext.Quote(s.column.name), in.Name)
	return true
}

func (b *binder) missing(in *input, s *slot) error {
	if len(b.problems)+len(b.lacking) >= maxProblems {
		return errors.New("a column is missing")
	}
	unused := b.columns.unused()
	nearest := errtext.Nearest(s.column, unused)
	switch {
	case s.ofTensor && in.typed == nil:
		return fmt.Errorf("no column feeds input %q%s, which is %s %v; "+
			"name its columns in order with %s A,B or with inputs: {%s: {columns: [A, B]}} in the config; "+
			"the unused columns are %s",
			in.Name, nearest, in.Type, in.Shape, setting.Features, in.Name, errtext.List(unused))
	case nearest == "" && !slices.ContainsFunc(b.columns.all, func(c *column) bool { return c.consumed }):
		return fmt.Errorf("column %q is missing (the columns are %s)", s.column, errtext.List(unused))
	}
	return fmt.Errorf("column %q is missing%s", s.column, nearest)
}

func (b *binder) bindKept(keep []string, outputs []output, decoupled bool) {
	var kept []*column
	if keep == nil {
		kept = slices.DeleteFunc(b.columns.own(), (*column).fullyConsumed)
	}
	for _, name := range b.columns.expand(keep) {
		if name == wire.ErrorColumn {
			continue
		}
		c, err := b.columns.findKept(name)
		if errors.Is(err, errMissing) && b.keysMayLack {
			c, err = b.addAbsent(name), nil
		}
		if err != nil {
			b.report(err)
			continue
		}
		if c.name != name {
			b.note("column %s is kept for %q, as its name is a near match", errtext.Quote(c.name), name)
		}
		if !slices.Contains(kept, c) {
			kept = append(kept, c)
		}
	}
	for _, c := range kept {
		if err := clash(c.name, outputs); err != nil {
			b.report(err)
			continue
		}
		if decoupled && c.name == wire.RowColumn {
			b.report(
				fmt.Errorf("column %q clashes with the one that a decoupled model's result has; leave it out with %s",
					c.name, setting.Keep))
			continue
		}
		b.kept = append(b.kept, c)
	}
}

func clash(kept string, outputs []output) error {
	if i := slices.IndexFunc(outputs, func(o output) bool { return o.field.Name == kept }); i >= 0 {
		return fmt.Errorf("column %q clashes with the model's output; "+
			"give the output another name with %s %s=NEW, or leave the column out with %s",
			kept, setting.Rename, outputs[i].Name, setting.Keep)
	}
	return nil
}

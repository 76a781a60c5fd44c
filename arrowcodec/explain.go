package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Explanation is how a sample would be scored.
type Explanation struct {
	Sample *table.Table
	// Text is for people.
	Text string
	// Problem lists all that would fail every row.
	Problem error
	// Features names the columns that feed the model, and Absent those that it wants and no row has.
	Features, Absent []string
	// Kept are the first columns of the result.
	Kept []*table.Field
	// Uses says what each of the sample's columns is needed for.
	Uses map[string]table.Use
}

// Explain lays out which column feeds which input, and what the result holds. With no sample, it shows what is wanted.
func (p *Plan) Explain(sample *table.Table) (e Explanation) {
	e.Sample = sample
	var sources []pick.Source
	picked := &pick.Columns{}
	var problems []error
	if sample != nil {
		layout := p.NewPicker().LayoutOf(sample.Schema)
		found := layout.Explain(sample)
		sources, picked, problems = found.Sources, &layout.Columns, found.Problems
		e.noteUses(p, found, picked)
		if len(problems) == 0 {
			_, problems = p.form.bind(p.likelyFields(sources, picked.Features))
		}
	}
	shape := p.newResultShape(picked, p.outputs)
	e.Kept = shape.schema.Fields[:len(shape.kept)]
	if text := summarize(append(problems, shape.clashes...), maxProblems, "\n"); text != "" {
		e.Problem = errors.New(text)
	}

	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(cells ...string) { _, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) }
	p.form.explain(p.withWanted(sources), line)
	line("Result:")
	for _, f := range shape.schema.Fields {
		line("  "+strconv.Quote(f.Name), describeType(f))
	}
	if p.outputs == nil {
		line("  and the outputs of the model's first reply")
	}
	for _, note := range picked.Notes {
		line("\nNote: " + note)
	}
	_ = columns.Flush()
	e.Text = text.String()
	return e
}

func (e *Explanation) noteUses(p *Plan, found pick.Explanation, picked *pick.Columns) {
	e.Uses = map[string]table.Use{wire.ErrorColumn: table.Whole}
	for name := range found.Columns {
		e.Uses[name] = table.Whole
	}
	hasList := found.Sources[len(p.features)].Field != nil
	for at, source := range found.Sources {
		switch {
		case source.Field != nil:
			e.Features = append(e.Features, source.Field.Name)
		case at < len(p.features) && !hasList:
			e.Absent = append(e.Absent, p.features[at].Name)
		}
		if source.Field != nil && at < len(p.features) && p.features[at].hasCategories {
			e.Uses[source.Field.Name] = table.OnlyCategories
		}
	}
	for _, f := range picked.Kept {
		e.Uses[f.Name] = table.Whole
	}
}

// likelyFields leaves out what the sample does not have, and has a null for what only its values can give a type.
func (p *Plan) likelyFields(sources []pick.Source, picked []*table.Field) []*table.Field {
	fields := slices.Clone(picked)
	list := len(p.features)
	for at, t := range p.typingsOf(picked) {
		switch {
		case at == list && sources[at].Field == nil:
			fields[at] = nil
		case fields[at] != nil && sources[at].Field != nil && isAlwaysNested(sources[at].Field):
			fields[at] = sources[at].Field.Values
		case t >= ownIfNested:
			fields[at] = table.NewField(fields[at].Name, table.Null)
		}
	}
	return fields
}

func isAlwaysNested(f *table.Field) bool {
	return f.Is(table.RawJSON) && f.Values != nil && len(f.Values.Children) > 0
}

// withWanted says what became of each feature that has no source, in the place of a store.
func (p *Plan) withWanted(sources []pick.Source) []pick.Source {
	all := append(slices.Clone(sources), make([]pick.Source, max(0, len(p.features)+1-len(sources)))...)
	for w, f := range p.features {
		switch {
		case all[w].Field != nil:
			continue
		case f.Absent == pick.LeftOut:
			all[w].Store = "optional"
		case sources == nil:
			all[w].Store = "-"
		case f.Absent == pick.IsNull:
			all[w].Store = "ABSENT, so null"
		default:
			all[w].Store = "NOT FOUND"
		}
		all[w].Field = table.NewField(f.Name, 0)
	}
	return all
}

// describeSource gives the cells under COLUMN and TYPE.
func describeSource(s pick.Source) string {
	switch name := errtext.Quote(s.Field.Name); {
	case s.Field.Kind == 0:
		return name + "\t" + s.Store
	case s.Store != "":
		return name + "\tfrom " + errtext.Printable(s.Store)
	default:
		return name + "\t" + describeType(s.Field)
	}
}

func describeType(f *table.Field) string {
	switch {
	case f.Is(table.RawJSON):
		return "JSON"
	case cells.Untyped(f):
		return "CSV text"
	}
	return f.Type()
}

var headings = []string{"  FEEDS", "COLUMN", "TYPE", "NULLS", "TAKES"}

func (f *tensorForm) explain(sources []pick.Source, line func(...string)) {
	for _, in := range f.inputs {
		line(fmt.Sprintf("Input %q, %s %v:", in.Name, in.Type, in.Shape))
		slots := in.slots
		switch {
		case in.constant != nil:
			line("  the constant " + errtext.Quote(in.constant.text))
		case len(slots) == 0:
			line("  a mask")
		default:
			line(headings...)
		}
		if in.whole != nil && sources[f.list].Field != nil {
			slots = []slot{*in.whole}
		}
		for _, s := range slots {
			line("  "+in.label(&s), describeSource(sources[s.want]), s.rule.describeNulls(), s.rule.describeValues())
		}
		line()
	}
}

func (f *undeclaredForm) explain(sources []pick.Source, line func(...string)) {
	fields := make([]*table.Field, len(sources))
	for at, s := range sources {
		if s.Field != nil && s.Field.Kind != 0 {
			fields[at] = s.Field
		}
	}
	if typed, err := f.typedAs(fields); err == nil {
		typed.explain(sources, line)
	}
}

func (f *frameForm) explain(sources []pick.Source, line func(...string)) {
	if len(f.columns) == 0 {
		line("The model declares no inputs, and gets all that each row has and does not keep.\n")
		return
	}
	line("The data frame:")
	line(headings...)
	for at, c := range f.columns {
		nulls := string(c.policy)
		if c.policy == NullsFill {
			nulls += " " + strconv.Quote(c.fill)
		}
		takes := cmp.Or(c.wants.String(), "as it comes")
		if c.feature.Categorical {
			takes += ", one of " + errtext.List(c.categories.names)
		}
		line(fmt.Sprintf("  input %q", c.name), describeSource(sources[at]), nulls, takes)
	}
	line()
}

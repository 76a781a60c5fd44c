package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// Explanation is how a sample would be scored.
type Explanation struct {
	// Text is for people.
	Text string
	// Features has the columns that feed the model, with their categories if any.
	Features map[string][]string
}

// Explain lays out, for people, which column feeds which tensor and what the
// result holds. It goes by the schema of sample, an IPC stream, and the error
// lists all that would fail its rows. With no sample, it shows what is wanted.
func (c *Codec) Explain(sample []byte) (Explanation, error) {
	if sample == nil {
		return c.explainTable(nil)
	}
	t, err := c.parser.Parse(sample)
	if err != nil {
		return Explanation{}, err
	}
	return c.explainTable(t)
}

func (c *Codec) explainTable(t *table.Table) (Explanation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, inputs := &plan{}, c.inputs
	if t != nil {
		if inputs == nil {
			p = c.bindUndeclared(t)
			inputs = p.inputs
		} else {
			p = c.bind(t, inputs)
		}
	}

	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { _, _ = fmt.Fprintln(columns, strings.Join(cells, "\t")) }
	if inputs == nil {
		row("The model declares no inputs: the first message fixes them. Give a sample to see how.\n")
	}
	for i, in := range inputs {
		explainHeading(in, row)
		explainInput(in, p, t != nil, row)
		if in.typed == nil || i == len(inputs)-1 {
			row()
		}
	}
	row("Result:")
	for _, f := range c.resultFields(p.kept, c.currentOutputs()) {
		row("  "+strconv.Quote(f.Name), f.Type())
	}
	if c.currentOutputs() == nil {
		row("  and the outputs of the model's first reply")
	}
	for _, note := range p.notes {
		row("\nNote: " + note)
	}
	for _, warning := range unlikePadding(inputs) {
		row("\nWarning: " + warning)
	}
	_ = columns.Flush()

	explanation := Explanation{Text: text.String(), Features: map[string][]string{}}
	for _, s := range p.sources {
		explanation.Features[s.column.name] = nil
		if categories := s.rule.categories; categories != nil {
			explanation.Features[s.column.name] = categories.names
		}
	}
	if len(p.problems) > 0 {
		return explanation, errors.New(summarize(p.problems, maxProblems, "\n"))
	}
	return explanation, nil
}

// explainHeading gives all columns of a typed data frame one heading.
func explainHeading(in *input, row func(...string)) {
	switch {
	case in.typed == nil:
		row(fmt.Sprintf("Input %q, %s %v:", in.Name, in.Type, in.Shape))
	case in.index == 0:
		row("The data frame:")
	default:
		return
	}
	if in.constant != nil {
		row("  the constant " + errtext.Quote(in.constant.text))
		return
	}
	if len(in.slots) == 0 {
		row("  a mask")
		return
	}
	row("  FEEDS", "COLUMN", "TYPE", "NULLS", "TAKES")
}

func (in *input) describeValues(s *slot) string {
	switch {
	case in.typed == nil:
		return s.rule.describeValues()
	case in.typed.wants == 0:
		return "as it comes"
	}
	return cmp.Or(in.typed.stated, in.typed.wants.String())
}

func explainInput(in *input, p *plan, hasSample bool, row func(...string)) {
	bound := map[*slot]*source{}
	for _, s := range p.sources {
		bound[s.slot] = s
	}
	slots := []*slot{in.whole}
	if bound[in.whole] == nil {
		slots = nil
		for i := range in.slots {
			slots = append(slots, &in.slots[i])
		}
	}
	for _, s := range slots {
		column := errtext.Quote(s.column)
		dataType := "-"
		switch src := bound[s]; {
		case src != nil && src.column.path[0] >= p.ownColumns:
			dataType = "ABSENT, so null"
		case src != nil && src.converted && !src.column.field.Is(table.FromJSON):
			column = errtext.Quote(src.column.name)
			dataType = "CSV text"
		case src != nil:
			column = errtext.Quote(src.column.name)
			dataType = src.column.field.Type()
		case in.Optional:
			dataType = "optional"
		case hasSample:
			dataType = "NOT FOUND"
		}
		row("  "+in.label(s), column, dataType, s.rule.describeNulls(), in.describeValues(s))
	}
}

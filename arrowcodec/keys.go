package arrowcodec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// The columns of a JSON message are the keys that its rows happen to have, in the types
// that their values happen to have. This file keeps that from deciding any row's fate.

// expectedKeys lists the features that take one number or text, and are not kept.
func (c *Codec) expectedKeys() (expected []jsonl.Expected) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isTaken := map[string]bool{wire.ErrorColumn: true}
	for _, name := range c.config.Keep {
		isTaken[table.FoldName(name)] = true
	}
	for _, in := range c.inputs {
		for _, s := range in.slots {
			takesOneValue := s.feature != nil || in.width == 1
			isPlain := in.typed == nil && !in.Optional && (s.rule.asJSON == 0 || s.rule.asJSON == model.Text)
			isNested := strings.Contains(s.column, ".")
			if takesOneValue && isPlain && !isNested && !isTaken[table.FoldName(s.column)] && !isTaken[keepAll] {
				isTaken[table.FoldName(s.column)] = true
				expected = append(expected, jsonl.Expected{Name: s.column, IsText: s.rule.takesText()})
			}
		}
	}
	return expected
}

func (r *rule) takesText() bool {
	return tensors.IsText(r.dataType) || r.categories != nil && r.categories.byValue == nil
}

// addAbsent makes up a column of nulls, which follows the table's own.
func (b *binder) addAbsent(name string) *column {
	field := table.NewField(name, table.Null)
	field.Traits = table.FromJSON
	at := b.ownColumns + len(b.absent)
	b.absent = append(b.absent, field)
	return &column{name: name, field: field, path: path{at}, consumed: true}
}

// withAbsent gives a source to every slot of an input.
func (b *binder) withAbsent(in *input, found []*source) (all []*source) {
	for i := range in.slots {
		s := &in.slots[i]
		if len(found) > 0 && found[0].slot == s {
			all = append(all, found[0])
			found = found[1:]
		} else {
			all = append(all, newSource(in, s, b.addAbsent(s.column)))
		}
	}
	return all
}

// readMisfitsAsText has a key whose type does not fit read a value at a time. Only the rows
// with a wrong value then fail.
func readMisfitsAsText(in *input, sources []*source) {
	for i, s := range sources {
		if !s.column.field.Is(table.FromJSON) || s.fitsAlone(len(sources) == 1) {
			continue
		}
		text := *s.column
		text.field = cells.Field(s.column.field.Name, cells.Spelling{})
		sources[i] = newSource(in, s.slot, &text)
		sources[i].column = s.column
		sources[i].isJSONValue = true
	}
}

func (s *source) fitsAlone(isOnly bool) bool {
	trial := *s
	trial.lengths = slices.Clone(s.lengths)
	if isOnly || s.input.Sparse {
		return len(arrange(s.input, []*source{&trial})) == 0
	}
	return len(misfits([]*source{&trial})) == 0
}

// findParents lists the keys that have to hold objects, as a feature's name leads through them.
func (b *binder) findParents() {
	for _, s := range b.sources {
		for end := range len(s.slot.column) {
			if s.slot.column[end] != '.' || len(s.column.path) == 1 && s.column.field.Kind != table.Null {
				continue
			}
			for _, c := range b.columns.exact[s.slot.column[:end]] {
				if c.field.Kind != table.Struct && !slices.Contains(b.parents, c) {
					b.parents = append(b.parents, c)
				}
			}
		}
	}
}

// withAbsentColumns appends those that the plan has made up.
func (p *plan) withAbsentColumns(batches []table.Batch) []table.Batch {
	batches = slices.Clone(batches)
	for i := range batches {
		batch := &batches[i]
		batch.Columns = slices.Clip(batch.Columns)
		for _, field := range p.absent {
			batch.Columns = append(batch.Columns, table.AllAbsent(field, batch.Rows))
		}
	}
	return batches
}

// checkKeys fails the rows that have no feature, or no object where one belongs. The batch starts at row first.
func (m *Message) checkKeys(batch *table.Batch, first int) {
	p := m.plan
	for row := range batch.Rows {
		for _, c := range p.parents {
			a, i := c.path.at(batch, row)
			if a != nil && table.AppendJSON(nil, a, i)[0] != '{' {
				m.Fail(first+row, first+row+1,
					fmt.Sprintf("key %s has %s, and no object", errtext.Quote(c.name), quoteValue(a, i)))
			}
		}
		isGiven := func(s *source) bool { return s.column.path.isGiven(batch, row) }
		if p.needsAFeature && !slices.ContainsFunc(p.sources, isGiven) {
			m.Fail(first+row, first+row+1, p.whyNoFeature())
		}
	}
}

func (p *plan) whyNoFeature() string {
	name := p.sources[0].slot.column
	return fmt.Sprintf("the row has none of the model's features, such as %q%s; the other keys are %s",
		name, errtext.Nearest(name, p.unused), errtext.List(p.unused))
}

// isGiven is false if the row lacks the key, or one on the way to it.
func (p path) isGiven(batch *table.Batch, row int) bool {
	a := &batch.Columns[p[0]]
	for _, field := range p[1:] {
		if a.Field.Kind != table.Struct || !a.Field.Is(table.FromJSON) || !a.Marked(row) {
			break
		}
		a = &a.Children[field]
	}
	return !a.IsAbsent(row)
}

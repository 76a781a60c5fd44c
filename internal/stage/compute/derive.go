package compute

import (
	"context"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Derive is the stage of a plan.Derivation. It works on the goroutine that gives it the rows.
type Derive struct {
	*plan.Derivation
	reader  *Reader
	schemas Memo[*table.Schema, *table.Schema]
}

// NewDerive takes the bound on what one message may decode to.
func NewDerive(d *plan.Derivation, maxBytes int) *Derive {
	return &Derive{Derivation: d, reader: NewReader(d.Formulas, true, maxBytes)}
}

func (d *Derive) hasCondition() bool { return len(d.Roots) > len(d.Names) }

// Submit implements engine.Stage.
func (d *Derive) Submit(_ context.Context, w *engine.Work, done func(*engine.Work)) {
	if err := d.extend(w); err != nil {
		w.Reject(err)
	}
	done(w)
}

func (d *Derive) extend(w *engine.Work) error {
	t := &w.Table
	b := d.reader.bindingOf(t.Schema)
	if b.problem != nil {
		return b.problem
	}
	extended := d.schemas.Get(t.Schema, func() *table.Schema { return d.extendSchema(t.Schema, b) })
	var few [4]table.Range
	kept := few[:0]
	first := 0
	for i := range t.Batches {
		batch := &t.Batches[i]
		rows, err := d.reader.Compute(t.Schema, batch)
		if err != nil {
			return err
		}
		kept = d.appendKept(kept, rows, first, batch.Rows)
		size, err := d.addColumns(batch, rows, extended.Fields[len(t.Schema.Fields):])
		rows.Release()
		if err != nil {
			return err
		}
		w.Grow(size)
		first += batch.Rows
	}
	t.Schema = extended
	if first == 0 || len(kept) == 1 && kept[0] == (table.Range{To: first}) {
		return nil
	}
	return w.Keep(kept)
}

func (d *Derive) extendSchema(own *table.Schema, b *binding) *table.Schema {
	var added []*table.Field
	for root, name := range d.Names {
		added = append(added, b.Field(root, name))
	}
	added = append(added, table.NewField(wire.ErrorColumn, table.Utf8))
	for _, f := range added {
		f.Traits |= table.Derived
	}
	return &table.Schema{Fields: slices.Concat(own.Fields, added)}
}

// appendKept keeps a row whose condition cannot be told, so that it fails.
func (d *Derive) appendKept(kept []table.Range, rows *Rows, first, count int) []table.Range {
	for row := range count {
		if !d.hasCondition() || rows.Failed.Has(row) || !isFalse(rows.Root(len(d.Names)), row) {
			kept = table.AppendRow(kept, first+row)
		}
	}
	return kept
}

// addColumns returns their size. They have memory of their own, as a shadow may read them after the work's end.
func (d *Derive) addColumns(batch *table.Batch, rows *Rows, fields []*table.Field) (size int, err error) {
	const wordBytes = 8
	room := make([]byte, wordBytes*batch.Rows*len(d.Names))
	batch.Columns = slices.Grow(batch.Columns, len(fields))
	for root := range d.Names {
		column := table.Array{Values: room[: 0 : wordBytes*batch.Rows]}
		room = room[wordBytes*batch.Rows:]
		if err := rows.column(&column, root, fields[root]); err != nil {
			return 0, err
		}
		if rows.Passes(root) >= 0 {
			column = column.Clone()
		}
		size += len(column.Values)
		batch.Columns = append(batch.Columns, column)
	}
	rows.noteColumnFaults(len(d.Names))
	rows.NoteFaults(len(d.Names), len(d.Roots))
	batch.Columns = append(batch.Columns, rows.Failed.Column(fields[len(d.Names)], 0, batch.Rows))
	return size, nil
}

// Name is for people.
func (d *Derive) Name() string {
	var parts []string
	if len(d.Names) > 0 {
		parts = append(parts, "derive "+strings.Join(d.Names, ", "))
	}
	if d.hasCondition() {
		parts = append(parts, "skip all but the rows where "+d.Roots[len(d.Names)].Source.Text)
	}
	return strings.Join(parts, ", and ")
}

// Fits implements stage.Step.
func (d *Derive) Fits(sample *table.Table) error { return d.reader.Fits(sample, nil, nil) }

// Check and the methods that follow have nothing to do.
func (d *Derive) Check(context.Context) error      { return nil }
func (d *Derive) Report(*figures.Figures)          {}
func (d *Derive) Run(context.Context, func(error)) {}
func (d *Derive) Demand() engine.Demand            { return engine.Demand{} }
func (d *Derive) Drain()                           {}

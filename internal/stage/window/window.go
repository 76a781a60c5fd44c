// Package window is the stage that gives each row its aggregates. A row sees those of its key that are in its
// range and not later in the input, so its values follow from the input before it: in a file or a stream, on any
// worker and on any delivery.
package window

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/expr"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/stage/compute"
	"github.com/volley-inference/volley/internal/stage/window/history"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Input is where the rows before a work come from: [Files] or [Stream].
type Input interface {
	open(*Stage) order
}

// order gives each work what its rows see.
type order interface {
	check(context.Context) error
	submit(request)
	run(context.Context) error
	demand() engine.Demand
}

type request struct {
	work *engine.Work
	done func(*engine.Work)
}

// Stage is an engine.Stage.
type Stage struct {
	plan   *plan.Plan
	reader *compute.Reader
	// order is nil where works are only tried. Each then has no rows before it.
	order order
	// added has a column for each aggregate, and one of errors.
	added   []*table.Field
	schemas compute.Memo[*table.Schema, *table.Schema]

	keys, bytes, late, behind atomic.Int64
}

// New starts nothing. The input may be nil.
func New(p *plan.Plan, input Input, set *metrics.Set) *Stage {
	windows := p.Computed.Windows
	s := &Stage{plan: p, reader: compute.NewReader(windows.Formulas, true, p.Columns.MaxMessageBytes)}
	for _, function := range windows.Functions {
		s.added = append(s.added, expr.FieldOfAggregate(function))
	}
	s.added = append(s.added, table.NewField(wire.ErrorColumn, table.Utf8))
	for _, f := range s.added {
		f.Traits = table.Windowed
	}
	if input != nil {
		s.order = input.open(s)
	}
	read := func(value *atomic.Int64) func(metrics.Report) {
		return func(report metrics.Report) { report(value.Load()) }
	}
	set.Gauge("volley.window.keys", "{key}", "Keys that the windows hold.", read(&s.keys))
	set.Gauge("volley.window.memory", "By", "Memory of the windows, at most.", read(&s.bytes))
	set.Counter("volley.window.late_rows", "{row}", "Rows whose time was too late, or in the future.", read(&s.late))
	set.Gauge("volley.window.behind", "{message}", "Messages that a worker that is catching up has yet to read.",
		read(&s.behind))
	return s
}

// Submit implements engine.Stage.
func (s *Stage) Submit(_ context.Context, w *engine.Work, done func(*engine.Work)) {
	if s.order != nil && !w.IsSample {
		s.order.submit(request{w, done})
		return
	}
	var e events
	s.read(&e, &w.Table)
	alone, err := newState(s.plan, s.plan.Shares.Windows).apply(&e, time.Now(), false)
	if err != nil {
		w.Reject(err)
	} else {
		s.attach(w, alone)
	}
	done(w)
}

func (s *Stage) read(into *events, t *table.Table) { into.read(s.plan.Computed.Windows, s.reader, t) }

// attach adds the outcome to the work's table, which may then share its memory.
func (s *Stage) attach(w *engine.Work, o outcome) {
	t := &w.Table
	own := t.Schema
	extend := func() *table.Schema { return &table.Schema{Fields: slices.Concat(own.Fields, s.added)} }
	t.Schema = s.schemas.Get(own, extend)
	last := len(s.added) - 1
	first := 0
	for b := range t.Batches {
		batch := &t.Batches[b]
		batch.Columns = slices.Grow(batch.Columns, len(s.added))
		for i, f := range s.added[:last] {
			batch.Columns = append(batch.Columns, o.column(f, i, first, batch.Rows))
		}
		batch.Columns = append(batch.Columns, o.faults.Column(s.added[last], first, first+batch.Rows))
		first += batch.Rows
	}
	w.Grow(len(o.values))
	if !w.IsSample {
		s.late.Add(int64(o.late))
	}
}

// column has one aggregate of so many rows. It is null for a row that has failed.
func (o outcome) column(f *table.Field, aggregate, first, rows int) table.Array {
	values := o.values[8*(aggregate*o.rows+first):][:8*rows]
	column := table.Array{Field: f}
	for row := range rows {
		if o.faults.Has(first+row) || binary.LittleEndian.Uint64(values[8*row:]) == history.NullBits {
			column.AppendFixed(values[8*column.Len : 8*row])
			column.AppendNulls(1)
		}
	}
	if column.Nulls == 0 {
		return table.Array{Field: f, Len: rows, Values: values}
	}
	column.AppendFixed(values[8*column.Len:])
	return column
}

// gauge adds the size of one state to the stage's.
type gauge struct{ keys, bytes int }

func (g *gauge) update(s *Stage, of *state) {
	keys, bytes := of.size()
	s.keys.Add(int64(keys - g.keys))
	s.bytes.Add(int64(bytes - g.bytes))
	*g = gauge{keys, bytes}
}

// Name is for people.
func (s *Stage) Name() string {
	var names []string
	for _, w := range s.plan.Computed.Windows.All {
		names = append(names, w.Name)
	}
	return "window " + strings.Join(names, ", ")
}

// Check refuses input that cannot be read again.
func (s *Stage) Check(ctx context.Context) error {
	if s.order == nil {
		return nil
	}
	return s.order.check(ctx)
}

// Fits implements stage.Step.
func (s *Stage) Fits(sample *table.Table) error { return s.reader.Fits(sample, nil, nil) }

// Report may be called at any time.
func (s *Stage) Report(all *figures.Figures) {
	all.Windows = &figures.Windows{
		Keys:   s.keys.Load(),
		Bytes:  s.bytes.Load(),
		Late:   s.late.Load(),
		Behind: s.behind.Load(),
	}
}

// Run fails if the windows outgrow their memory.
func (s *Stage) Run(ctx context.Context, fail func(error)) {
	if s.order == nil {
		return
	}
	if err := s.order.run(ctx); ctx.Err() == nil {
		fail(err)
	}
}

// Demand implements engine.Stage.
func (s *Stage) Demand() engine.Demand {
	if s.order == nil {
		return engine.Demand{}
	}
	return s.order.demand()
}

// Drain has nothing to do, as no work waits for a later one.
func (s *Stage) Drain() {}

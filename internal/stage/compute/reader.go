// Package compute has the stages that run a plan's expressions: one that derives columns and skips rows
// before the models, and one that selects and routes after them.
package compute

import (
	"errors"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/expr"
	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Reader gives some formulas their inputs. It is safe for concurrent use.
type Reader struct {
	formulas plan.Formulas
	picker   *pick.Picker
	bindings Memo[bindingKey, *binding]
	spare    sync.Pool
}

// bindingKey has the schema of the rows, and that of the models' result, if there is one yet.
type bindingKey struct{ rows, result *table.Schema }

// binding is the formulas for tables of one schema.
type binding struct {
	// Bound is nil if there is a problem, which fails every row.
	*expr.Bound
	problem error
	sources []source
	runners sync.Pool
}

// source is where an input is: among the picked columns, the table's aggregates, or the result's outputs.
type source struct {
	kind sourceKind
	at   int
	// lack, if set, holds for all rows.
	lack error
}

type sourceKind uint8

const (
	fromRow sourceKind = iota
	fromWindow
	fromOutput
)

var nothing = table.NewField("", table.Null)

// NewReader with ownOnly passes over the columns that an earlier step has derived.
func NewReader(formulas plan.Formulas, ownOnly bool, maxBytes int) *Reader {
	picks := pick.Config{Features: formulas.Wants, Keep: []pick.Want{}, MaxBytes: maxBytes}
	picks.Apart = true
	picks.OwnOnly = ownOnly
	r := &Reader{formulas: formulas, picker: pick.New(picks)}
	r.spare.New = func() any { return &Rows{reader: r} }
	return r
}

// bind takes the outputs of the models, if they have answered.
func (r *Reader) bind(rows *table.Schema, outputs []*table.Field) *binding {
	layout := r.picker.LayoutOf(rows)
	lacks := map[int]error{}
	b := &binding{}
	for _, problem := range layout.Problems {
		if lack, isLack := errors.AsType[pick.Lack](problem); isLack {
			lacks[lack.Feature] = lack
		} else {
			b.problem = problem
		}
	}
	firstAggregate := slices.IndexFunc(rows.Fields, func(f *table.Field) bool { return f.Is(table.Windowed) })
	var fields []*table.Field
	want := 0
	for _, input := range r.formulas.Inputs {
		if input.Kind == syntax.Aggregate {
			b.sources = append(b.sources, source{kind: fromWindow, at: firstAggregate + input.Index})
			fields = append(fields, rows.Fields[firstAggregate+input.Index])
			continue
		}
		own, field := source{kind: fromRow, at: want, lack: lacks[want]}, layout.Features[want]
		if at := schema.Place(input.Name, table.Names(outputs)); at >= 0 {
			own, field = source{kind: fromOutput, at: at}, outputs[at]
		} else if field == nil {
			field = nothing
		}
		b.sources = append(b.sources, own)
		fields = append(fields, field)
		want++
	}
	if b.problem == nil {
		b.Bound, b.problem = r.formulas.Bind(fields)
	}
	b.runners.New = func() any { return b.NewRunner() }
	return b
}

func (r *Reader) bindingOf(rows *table.Schema) *binding {
	return r.bindings.Get(bindingKey{rows: rows}, func() *binding { return r.bind(rows, nil) })
}

// Fits finds a name that a sample lacks, unless it may be an output, and types that cannot work.
func (r *Reader) Fits(sample *table.Table, outputs []*table.Field, mayBeOutput func(name string) bool) error {
	for _, problem := range r.picker.LayoutOf(sample.Schema).Explain(sample).Problems {
		lack, isLack := errors.AsType[pick.Lack](problem)
		if !isLack {
			return problem
		}
		name := r.formulas.Wants[lack.Feature].Name
		if mayBeOutput == nil || !mayBeOutput(name) {
			at := slices.IndexFunc(r.formulas.Inputs, func(n *syntax.Node) bool { return n.Name == name })
			return r.formulas.Inputs[at].Mistake("%w", problem)
		}
	}
	return r.bind(sample.Schema, outputs).problem
}

// Rows is one batch on its way through the formulas. Release frees it.
type Rows struct {
	// Runner has the values, once they are computed.
	*expr.Runner
	// Failed has why rows had failed before, or is empty.
	Failed Faults

	reader  *Reader
	binding *binding
	picked  pick.Picked
	// columns are the batch's. Their buffers outlast its table.
	columns []table.Array
	inputs  []expr.Input
}

// Compute runs the formulas on a batch of a table. The error holds for all its rows.
func (r *Reader) Compute(s *table.Schema, batch *table.Batch) (*Rows, error) {
	rows, err := r.pick(s, batch)
	if err == nil {
		err = rows.run(r.bindingOf(s), s, nil, nil)
	}
	if err != nil {
		rows.Release()
		return nil, err
	}
	return rows, nil
}

func (r *Reader) pick(s *table.Schema, batch *table.Batch) (*Rows, error) {
	rows := r.spare.Get().(*Rows)
	rows.columns = append(rows.columns[:0], batch.Columns...)
	fail := func(row int, reason string) { rows.Failed.Add(row, batch.Rows, reason) }
	return rows, r.picker.LayoutOf(s).Pick(&rows.picked, batch, fail)
}

// run takes the outputs, and the rows that have none.
func (rows *Rows) run(b *binding, s *table.Schema, outputs []table.Array, unscored []expr.Fault) error {
	if b.problem != nil {
		return b.problem
	}
	if rows.Runner == nil {
		rows.Runner = b.runners.Get().(*expr.Runner)
		rows.binding = b
	}
	rows.inputs = rows.inputs[:0]
	for _, from := range b.sources {
		switch from.kind {
		case fromOutput:
			rows.inputs = append(rows.inputs, expr.Input{Array: &outputs[from.at], Faults: unscored})
		case fromWindow:
			faults := rows.windowFaults(s, from.at)
			rows.inputs = append(rows.inputs, expr.Input{Array: &rows.columns[from.at], Faults: faults})
		default:
			rows.inputs = append(rows.inputs, rows.ownInput(from))
		}
	}
	rows.Run(rows.inputs, rows.picked.Rows)
	return nil
}

func (rows *Rows) ownInput(from source) (in expr.Input) {
	in.Array = &rows.picked.Features[from.at]
	if in.Field == nil {
		*in.Array = table.Nulls(nothing, rows.picked.Rows)
	}
	for row := 0; row < in.Len && from.lack != nil; row++ {
		in.Faults = append(in.Faults, expr.Fault{Row: row, Err: from.lack})
	}
	for _, lack := range rows.picked.Lacks {
		if lack.Feature == from.at {
			in.Faults = append(in.Faults, expr.Fault{Row: lack.Row, Err: lack})
		}
	}
	return in
}

// windowFaults finds them in the column of errors that follows the aggregates.
func (rows *Rows) windowFaults(s *table.Schema, at int) []expr.Fault {
	for s.Fields[at].Name != wire.ErrorColumn {
		at++
	}
	return faultsIn(&rows.columns[at])
}

func faultsIn(reasons *table.Array) (faults []expr.Fault) {
	for row := 0; row < reasons.Len && reasons.Nulls < reasons.Len; row++ {
		if reasons.Marked(row) {
			faults = append(faults, expr.Fault{Row: row, Err: errors.New(string(reasons.Bytes(row)))})
		}
	}
	return faults
}

// NoteFaults adds those of the roots from..to to Failed.
func (rows *Rows) NoteFaults(from, to int) {
	for root := from; root < to; root++ {
		values := rows.Root(root)
		for row := 0; row < rows.picked.Rows && values.MayHaveFaults(); row++ {
			if err := values.Fault(row); err != nil {
				rows.Failed.Add(row, rows.picked.Rows, err.Error())
			}
		}
	}
}

// noteColumnFaults is NoteFaults for the first roots, which become columns. One that only names an input
// has its values as they are, even those that no expression could use.
func (rows *Rows) noteColumnFaults(count int) {
	for root := range count {
		if rows.Passes(root) < 0 {
			rows.NoteFaults(root, root+1)
			continue
		}
		for _, fault := range rows.inputs[rows.Passes(root)].Faults {
			rows.Failed.Add(fault.Row, rows.picked.Rows, fault.Err.Error())
		}
	}
}

// TakeLacksForNulls computes again if some row lacks a key, and returns the faults that the rows had.
func (rows *Rows) TakeLacksForNulls() (before Faults) {
	if !slices.ContainsFunc(rows.inputs, func(in expr.Input) bool { return len(in.Faults) > 0 }) {
		return nil
	}
	unreadable := slices.Clone(rows.Failed)
	rows.NoteFaults(0, len(rows.reader.formulas.Roots))
	before, rows.Failed = rows.Failed, unreadable
	for i := range rows.inputs {
		rows.inputs[i].Faults = nil
	}
	rows.Run(rows.inputs, rows.picked.Rows)
	return before
}

// column is a root as a column. If the root only names an input, it shares that one's memory.
func (rows *Rows) column(out *table.Array, root int, f *table.Field) error {
	input := rows.Passes(root)
	if input < 0 {
		return rows.Column(out, root, f)
	}
	*out = *rows.inputs[input].Array
	out.Field = f
	return nil
}

// Release implements engine.Releaser.
func (rows *Rows) Release() {
	if rows.Runner != nil {
		rows.binding.runners.Put(rows.Runner)
	}
	rows.Runner = nil
	rows.Failed = nil
	rows.picked.Release()
	clear(rows.columns)
	clear(rows.inputs)
	rows.reader.spare.Put(rows)
}

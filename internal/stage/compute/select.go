package compute

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/expr"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/model"
)

// Select is the models' stage, with a plan.Selection around it. It takes what it needs of the rows before
// the models do, since they drop them.
type Select struct {
	engine.Stage
	*plan.Selection
	plan      *plan.Plan
	reader    *Reader
	hasShadow bool
	schemas   Memo[bindingKey, *table.Schema]
}

// NewSelect takes a plan that has a Selection.
func NewSelect(p *plan.Plan, models engine.Stage, hasShadow bool) *Select {
	selection := p.Computed.Selection
	reader := NewReader(selection.Formulas, false, p.Columns.MaxMessageBytes)
	return &Select{Stage: models, Selection: selection, plan: p, reader: reader, hasShadow: hasShadow}
}

// Submit implements engine.Stage.
func (s *Select) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	if w.IsSample {
		s.Stage.Submit(ctx, w, done)
		return
	}
	own := w.Table.Schema
	batches := make([]*Rows, len(w.Table.Batches))
	for i := range batches {
		var err error
		batches[i], err = s.reader.pick(own, &w.Table.Batches[i])
		w.Borrow(batches[i])
		if err != nil {
			w.Reject(err)
			done(w)
			return
		}
		w.Grow(batches[i].picked.Size)
	}
	s.Stage.Submit(ctx, w, func(w *engine.Work) {
		if w.Err != nil {
			done(w)
			return
		}
		if err := s.apply(w, own, batches); err != nil {
			w.Reject(err)
		}
		done(w)
	})
}

func (s *Select) apply(w *engine.Work, own *table.Schema, batches []*Rows) error {
	scored := new(w.Result)
	key := bindingKey{own, scored.Schema}
	b := s.reader.bindings.Get(key, func() *binding { return s.reader.bind(own, scored.Outputs()) })
	if b.problem != nil {
		return b.problem
	}
	w.FailedRows = 0
	first := 0
	for i, rows := range batches {
		// The model has given each row that had failed its reason.
		rows.Failed = nil
		routed, err := s.compute(rows, b, own, scored.Batches[i].Columns[scored.Kept:])
		if err != nil {
			return err
		}
		for _, r := range routed {
			w.Result.Routed = append(w.Result.Routed, result.Routed{Row: first + r.Row, Subject: r.Subject})
		}
		columns := scored.Batches[i].Columns
		w.FailedRows += scored.Batches[i].Rows - columns[len(columns)-1].Nulls
		first += scored.Batches[i].Rows
	}
	if len(s.Names) == 0 {
		return nil
	}
	w.Result.Unselected = scored
	w.Result.Kept = len(s.Names)
	w.Result.Schema = s.schemas.Get(key, func() *table.Schema { return s.newSchema(b, scored.Schema) })
	w.Result.Batches = make([]table.Batch, len(batches))
	for i, rows := range batches {
		columns := make([]table.Array, len(s.Names)+1)
		for root := range s.Names {
			if err := rows.column(&columns[root], root, w.Result.Schema.Fields[root]); err != nil {
				return err
			}
		}
		columns[len(s.Names)] = scored.Batches[i].Columns[len(scored.Schema.Fields)-1]
		w.Result.Batches[i] = table.Batch{Rows: scored.Batches[i].Rows, Columns: columns}
	}
	return nil
}

func (s *Select) newSchema(b *binding, scored *table.Schema) *table.Schema {
	var fields []*table.Field
	for root, name := range s.Names {
		fields = append(fields, b.Field(root, name))
	}
	return &table.Schema{Fields: append(fields, scored.Fields[len(scored.Fields)-1])}
}

// compute takes the outputs and the errors of a batch. It changes them for a row that fails here, which
// then has no outputs, as any other that has failed.
func (s *Select) compute(rows *Rows, b *binding, own *table.Schema, scored []table.Array) ([]result.Routed, error) {
	outputs, reasons := scored[:len(scored)-1], &scored[len(scored)-1]
	unscored := faultsIn(reasons)
	for _, fault := range unscored {
		rows.Failed.Add(fault.Row, reasons.Len, fault.Err.Error())
	}
	if err := rows.run(b, own, outputs, unscored); err != nil {
		return nil, err
	}
	rows.noteColumnFaults(len(s.Names))
	routed := s.route(rows, reasons.Len)
	if len(rows.Failed) == 0 {
		return routed, nil
	}
	*reasons = rows.Failed.Column(reasons.Field, 0, reasons.Len)
	if reasons.Len-reasons.Nulls == len(unscored) {
		return routed, nil
	}
	for i := range outputs {
		outputs[i] = result.WithoutFailed(&outputs[i], reasons)
	}
	return routed, rows.run(b, own, outputs, faultsIn(reasons))
}

var errLongSubject = errors.New("its subject would have more than 1,024 bytes")

// route fails the rows for which it cannot tell.
func (s *Select) route(rows *Rows, count int) (routed []result.Routed) {
	for row := 0; row < count && len(s.Routes) > 0; row++ {
		before := len(routed)
		for _, route := range s.Routes {
			if rows.Failed.Has(row) || isFalse(rows.Root(route.Condition), row) {
				continue
			}
			subject, err := subjectOf(route, rows, row)
			if err != nil {
				rows.Failed.Add(row, count, err.Error())
				routed = routed[:before]
			} else if own := (result.Routed{Row: row, Subject: subject}); !slices.Contains(routed[before:], own) {
				routed = append(routed, own)
			}
		}
	}
	return routed
}

func subjectOf(route plan.Route, rows *Rows, row int) (string, error) {
	root := route.Condition
	if err := rows.Root(root).Fault(row); err != nil {
		return "", err
	}
	subject := []byte(route.Tokens[0])
	for _, token := range route.Tokens[1:] {
		if token != "*" {
			subject = append(append(subject, '.'), token...)
			continue
		}
		root++
		switch values := rows.Root(root); {
		case values.Fault(row) != nil:
			return "", values.Fault(row)
		case values.IsNull(row):
			// No text is spelt so.
			subject = append(subject, ".=null"...)
		default:
			subject = schema.AppendKeyPart(subject, rows.AppendKey(nil, root, row))
		}
	}
	if len(subject) > schema.MaxKeyBytes {
		return "", errLongSubject
	}
	return string(subject), nil
}

// isFalse also holds for a null, but not for a row that has failed.
func isFalse(condition *expr.Vector, row int) bool {
	if condition.IsNull(row) {
		return condition.Fault(row) == nil
	}
	return condition.Ints[row] == 0
}

// Fits finds a name that is neither in the sample nor an output.
func (s *Select) Fits(sample *table.Table) error {
	outputs := s.plan.Codec.DeclaredOutputs()
	return s.reader.Fits(sample, outputs, func(name string) bool {
		areUnknown := len(outputs) == 0 && s.plan.Spec.Takes != model.Nothing
		isShadows := s.hasShadow && strings.HasPrefix(name, scores.ShadowPrefix)
		return areUnknown || isShadows || schema.Place(name, table.Names(outputs)) >= 0
	})
}

// Name is for people.
func (s *Select) Name() string {
	var parts []string
	if len(s.Names) > 0 {
		parts = append(parts, "select "+strings.Join(s.Names, ", "))
	}
	for _, route := range s.plan.Routes {
		parts = append(parts, "route to "+route)
	}
	return strings.Join(parts, ", and ")
}

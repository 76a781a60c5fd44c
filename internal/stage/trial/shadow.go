package trial

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
)

// maxSchemas bounds those that are remembered.
const maxSchemas = 256

// shadow adds a second model's outputs to each result.
type shadow struct {
	*lane
	watch *scores.Watch
	// failures keeps the rows that it fails to a line a minute.
	failures *outage.Log
	// outputs are its latest. They are nil until it has declared or shown them.
	outputs atomic.Pointer[[]*table.Field]

	schemasMu sync.Mutex
	schemas   map[schemaKey]*shadowSchema
}

type schemaKey struct {
	own *table.Schema
	// first stands for all of the shadow's outputs.
	first *table.Field
}

// shadowSchema is that of a result with the shadow's columns.
type shadowSchema struct {
	*table.Schema
	outputs []*table.Field
	// from has the shadow's output for each of the added fields.
	from   []int
	fields []*table.Field
	// oneNull has a null of each.
	oneNull []table.Array
}

func newShadow(config Config, main *scorer.Scorer) *shadow {
	s := &shadow{watch: scores.NewWatch(scores.Shadow, config.Main.Metrics), schemas: map[schemaKey]*shadowSchema{}}
	s.failures = outage.New(config.Main.Logger, "the shadow fails on some rows, whose shadow columns are null", "")
	s.lane = newLane(scores.Shadow, config.Shadow, config.Main.ShadowWait, config.Main, func(own *scorer.Scorer) error {
		if main.Spec().Decoupled || own.Spec().Decoupled {
			return errors.New("a decoupled model has no one answer for a row to put beside another's")
		}
		if outputs := own.Outputs(); len(outputs) > 0 {
			s.outputs.Store(&outputs)
		}
		return nil
	})
	return s
}

// join is a work that waits for its own result and for the shadow's.
type join struct {
	shadow *shadow
	work   *engine.Work
	done   func(*engine.Work)
	// scored is nil if the shadow has not answered.
	scored     *engine.Work
	waitingFor atomic.Int32
}

// start gives the shadow the work's rows, and returns what to call in place of done.
func (s *shadow) start(w *engine.Work, done func(*engine.Work)) func(*engine.Work) {
	m := &join{shadow: s, work: w, done: done}
	m.waitingFor.Store(2)
	answer := func(scored *engine.Work) {
		m.scored = scored
		m.arrive(w)
	}
	if !w.IsRequest && s.offer(w, answer) {
		w.Grow(w.Bytes)
	} else {
		m.waitingFor.Add(-1)
	}
	return m.arrive
}

func (m *join) arrive(w *engine.Work) {
	if m.waitingFor.Add(-1) > 0 {
		return
	}
	if m.scored != nil {
		w.Borrow(discarder{m.scored})
	}
	if w.Err == nil {
		m.shadow.addColumns(w, m.scored)
	}
	m.done(w)
}

// discarder frees a copy when the work is released.
type discarder struct{ *engine.Work }

func (d discarder) Release() { d.Discard() }

// addColumns takes nil for a shadow that has not answered.
func (s *shadow) addColumns(w, scored *engine.Work) {
	var theirs *result.Table
	switch {
	case scored == nil:
	case scored.Err != nil:
		s.failures.Fail(scored.Err)
	case len(scored.Result.Outputs()) > 0:
		theirs = &scored.Result
	}
	schema := s.schemaFor(&w.Result, theirs)
	answered := 0
	batches := make([]table.Batch, len(w.Result.Batches))
	for i, own := range w.Result.Batches {
		last := len(own.Columns) - 1
		columns := append(make([]table.Array, 0, len(schema.Fields)), own.Columns[:last]...)
		if theirs == nil {
			columns = schema.appendNulls(columns, own.Rows)
		} else {
			columns = schema.appendOutputs(columns, own, theirs.Batches[i])
			answered += s.countAnswered(own, theirs.Batches[i])
		}
		batches[i] = table.Batch{Rows: own.Rows, Columns: append(columns, own.Columns[last])}
	}
	w.Result.Schema = schema.Schema
	w.Result.Batches = batches
	s.watch.Missed.Add(int64(w.Rows() - w.FailedRows - answered))
	if answered > 0 {
		s.watch.Note(&w.Result, answered, scored.Version, w.Received)
	}
}

// countAnswered counts the rows that both models have scored.
func (s *shadow) countAnswered(own, theirs table.Batch) (count int) {
	ownErrors := &own.Columns[len(own.Columns)-1]
	theirErrors := &theirs.Columns[len(theirs.Columns)-1]
	if theirErrors.Nulls == theirs.Rows {
		return ownErrors.Nulls
	}
	isLogged := false
	for row := range own.Rows {
		switch {
		case ownErrors.Marked(row):
		case !theirErrors.Marked(row):
			count++
		case !isLogged:
			isLogged = true
			s.failures.Fail(errors.New(string(theirErrors.Bytes(row))))
		}
	}
	return count
}

// schemaFor takes the main model's outputs for the shadow's until those are known, so that
// the columns of a sink are likely to stay as they are.
func (s *shadow) schemaFor(own, theirs *result.Table) *shadowSchema {
	outputs := own.Outputs()
	known := s.outputs.Load()
	if known != nil {
		outputs = *known
	}
	if theirs != nil && (known == nil || !slices.Equal(outputs, theirs.Outputs())) {
		outputs = theirs.Outputs()
		s.outputs.Store(new(outputs))
	}
	key := schemaKey{own: own.Schema}
	if len(outputs) > 0 {
		key.first = outputs[0]
	}
	s.schemasMu.Lock()
	defer s.schemasMu.Unlock()
	if schema := s.schemas[key]; schema != nil && slices.Equal(schema.outputs, outputs) {
		return schema
	}
	if len(s.schemas) >= maxSchemas {
		clear(s.schemas)
	}
	s.schemas[key] = s.newSchema(own.Schema.Fields, outputs)
	return s.schemas[key]
}

func (s *shadow) newSchema(own, outputs []*table.Field) *shadowSchema {
	schema := &shadowSchema{outputs: outputs}
	for i, output := range outputs {
		f := *output
		f.Name = scores.ShadowPrefix + output.Name
		f.Metadata = []table.KeyValue{
			{Key: wire.OutputKey, Value: scores.ShadowPrefix + output.Meta(wire.OutputKey)},
			{Key: wire.ShadowKey, Value: output.Name},
		}
		if second := output.Meta(wire.SecondClassKey); second != "" {
			f.Metadata = append(f.Metadata, table.KeyValue{Key: wire.SecondClassKey, Value: second})
		}
		if slices.ContainsFunc(own, func(other *table.Field) bool { return other.Name == f.Name }) {
			s.failures.Fail(fmt.Errorf("the result has a column %q already, so the shadow's is left out", f.Name))
			continue
		}
		schema.from = append(schema.from, i)
		schema.fields = append(schema.fields, &f)
		schema.oneNull = append(schema.oneNull, table.Nulls(&f, 1))
	}
	schema.Schema = &table.Schema{Fields: slices.Insert(slices.Clone(own), len(own)-1, schema.fields...)}
	return schema
}

func (schema *shadowSchema) appendNulls(columns []table.Array, rows int) []table.Array {
	if rows == 1 {
		return append(columns, schema.oneNull...)
	}
	for _, f := range schema.fields {
		columns = append(columns, table.Nulls(f, rows))
	}
	return columns
}

// appendOutputs makes them null where the row has failed, as all outputs are.
func (schema *shadowSchema) appendOutputs(columns []table.Array, own, theirs table.Batch) []table.Array {
	outputs := theirs.Columns[len(theirs.Columns)-1-len(schema.outputs):]
	ownErrors := &own.Columns[len(own.Columns)-1]
	for i, f := range schema.fields {
		column := outputs[schema.from[i]]
		if ownErrors.Nulls < own.Rows {
			column = result.WithoutFailed(&column, ownErrors)
		}
		column.Field = f
		columns = append(columns, column)
	}
	return columns
}

package scorer

import (
	"errors"
	"slices"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

// Adopt gives a work the result that another model has made of its rows, with the columns that
// this one would keep. It refuses, and leaves the work as it is, if a row has failed that this one would try.
func (s *Scorer) Adopt(w *engine.Work, theirs *result.Table) error {
	message, err := s.queue.codec.Bind(&w.Table)
	if err != nil {
		return err
	}
	failures := theirs.Failures()
	for span := range message.Unfailed() {
		for _, failed := range failures.Rows {
			if failed.From < span.To && span.From < failed.To {
				err = errors.New(string(theirs.Row(max(span.From, failed.From)).Reason()))
			}
		}
	}
	if err == nil && message.Failed() > failures.Count {
		// The kept columns may be what is wrong.
		err = errors.New("it scores rows that the main model refuses")
	}
	var own result.Table
	if err == nil {
		// A result of nothing but failed rows needs no answers.
		message.Fail(0, message.Rows(), "-")
		err = message.Result(&own, nil)
	}
	if err != nil {
		message.Release()
		return err
	}
	w.Borrow(message)
	w.DropTable()
	w.Result = s.withOutputsOf(own, theirs)
	w.FailedRows = failures.Count
	return nil
}

func (s *Scorer) withOutputsOf(own result.Table, theirs *result.Table) result.Table {
	fields := slices.Concat(own.Schema.Fields[:own.Kept], theirs.Schema.Fields[theirs.Kept:])
	// One schema for like results spares their readers work.
	schema := s.adopted.Load()
	if schema == nil || !slices.Equal(schema.Fields, fields) {
		schema = &table.Schema{Fields: fields}
		s.adopted.Store(schema)
	}
	own.Schema = schema
	own.Batches = slices.Clone(own.Batches)
	for i := range own.Batches {
		batch := &own.Batches[i]
		batch.Columns = slices.Concat(batch.Columns[:own.Kept], theirs.Batches[i].Columns[theirs.Kept:])
	}
	return own
}

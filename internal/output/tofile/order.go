package tofile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/table/result"
)

// inOrder is the engine.Output of a job. It writes the works in the order in which
// they were read, on a goroutine of its own.
type inOrder struct {
	output *File
	scored chan scoredWork
}

type scoredWork struct {
	*engine.Work
	scored scored
	done   func(*engine.Work, error)
}

// MostChunks is the most that a source may hold, so that Store never waits.
const MostChunks = 256

// InOrder is for one run of the engine.
func (o *File) InOrder() engine.Output {
	return &inOrder{output: o, scored: make(chan scoredWork, MostChunks)}
}

// Store does all that need not wait for the work's turn.
func (o *inOrder) Store(_ context.Context, w *engine.Work, done func(*engine.Work, error)) {
	s := scored{Chunk: fromfiles.ChunkOf(w), version: w.Version}
	inputRow := w.InputRows().Of
	s.locate = func(row int) string { return s.Locate(inputRow(row)) }
	s.isSelected = w.Result.Unselected != nil
	if w.Err == nil {
		s.result, w.Err = copyOfRows(w.Result).InColumns()
	}
	if w.Err == nil {
		s.summary = summary.Of(cmp.Or(w.Result.Unselected, s.result), s.Rows, s.locate)
		s.summary.SkippedRows = int64(w.SkippedRows())
		s.summary.Blank = int64(s.Blank)
		s.summary.Skipped = int64(s.Skipped)
		o.takeSample(&s, cmp.Or(w.Result.Unselected, &w.Result))
	}
	o.scored <- scoredWork{w, s, done}
}

// takeSample looks at each of a job's first rows, and then at ever fewer.
func (o *inOrder) takeSample(s *scored, t *result.Table) {
	const stepRows, maxEvery = 25_000, 64
	switch config := o.output.config; {
	case config.Collect != nil:
		s.sample = drift.Take(t, 1, 0)
	case config.Gates.Baseline != nil:
		every := min(1+s.RowsBefore/stepRows*4, maxEvery)
		sample := drift.Take(t, every, uint64(s.RowsBefore))
		s.summary.Tallies = config.Gates.Baseline.Count(sample)
	}
}

// copyOfRows leaves out dictionaries, which are the input's and never change.
func copyOfRows(r result.Table) *result.Table {
	r.Unselected = nil
	r.Given = nil
	r.Batches = slices.Clone(r.Batches)
	for i, batch := range r.Batches {
		r.Batches[i] = batch.CloneRows()
	}
	return &r
}

// Flush has nothing to do, as a work is written as soon as it is its turn.
func (o *inOrder) Flush() {}

func (o *inOrder) Run(ctx context.Context, fail func(error)) {
	early := map[int]scoredWork{}
	next := 0
	for ctx.Err() == nil {
		if w, ok := early[next]; ok {
			delete(early, next)
			next++
			w.done(w.Work, o.write(w))
			continue
		}
		select {
		case w := <-o.scored:
			early[fromfiles.ChunkOf(w.Work).Number] = w
		case <-o.output.sections.encoding.Done():
			o.output.addSection()
			if err := o.output.sections.err; err != nil {
				fail(err)
			}
		case <-ctx.Done():
		}
	}
}

func (o *inOrder) write(w scoredWork) error {
	c := w.scored.Chunk
	if w.Err != nil {
		return fmt.Errorf("the %d rows from %s on got no result: %w", c.Rows, c.Locate(0), w.Err)
	}
	err := o.output.add(w.scored)
	if err == nil && o.output.config.Progress != nil {
		o.output.config.Progress(o.output.state.Summary.Rows, c.Share)
	}
	return err
}

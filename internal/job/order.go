package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/result"
)

// inOrder is the engine.Output of a job. It writes the works in the order in which
// they were read, on a goroutine of its own.
type inOrder struct {
	output   *output
	progress func(rows int64, share float64)
	scored   chan scoredWork
}

type scoredWork struct {
	*engine.Work
	scored scored
	done   func(*engine.Work, error)
}

// mostChunks is the highest of any way's maxChunks, so that Store never waits.
const mostChunks = 256

func newInOrder(out *output, progress func(int64, float64)) *inOrder {
	return &inOrder{output: out, progress: progress, scored: make(chan scoredWork, mostChunks)}
}

// Store does all that need not wait for the work's turn.
func (o *inOrder) Store(_ context.Context, w *engine.Work, done func(*engine.Work, error)) {
	s := scored{chunk: chunkOf(w), version: w.Version}
	if w.Err == nil {
		s.hasScores = w.FailedRows < s.rows
		s.result = copyOfRows(w.Result)
		s.histogram = histogramOf(s.result)
		s.comparison = compare(s.chunk, s.result)
	}
	o.scored <- scoredWork{w, s, done}
}

// copyOfRows leaves out dictionaries, which are the input's and never change.
func copyOfRows(r result.Table) *result.Table {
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
			early[chunkOf(w.Work).number] = w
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
	c := w.scored.chunk
	if w.Err != nil {
		return fmt.Errorf("the %d rows from %s on got no result: %w", c.rows, c.locate(0), w.Err)
	}
	err := o.output.add(w.scored)
	if err == nil && o.progress != nil {
		o.progress(o.output.state.Summary.Rows, c.share)
	}
	return err
}

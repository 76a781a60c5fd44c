package job

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/internal/engine"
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
	done func(*engine.Work, error)
}

// mostChunks is the highest of any way's maxChunks, so that Store never waits.
const mostChunks = 256

func newInOrder(out *output, progress func(int64, float64)) *inOrder {
	return &inOrder{output: out, progress: progress, scored: make(chan scoredWork, mostChunks)}
}

func (o *inOrder) Store(_ context.Context, w *engine.Work, done func(*engine.Work, error)) {
	o.scored <- scoredWork{w, done}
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
			w.done(w.Work, o.write(w.Work))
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

func (o *inOrder) write(w *engine.Work) error {
	c := chunkOf(w)
	if w.Err != nil {
		return fmt.Errorf("the %d rows from %s on got no result: %w", c.rows, c.locate(0), w.Err)
	}
	err := o.output.add(scored{chunk: c, version: w.Version, result: &w.Result, hasScores: w.FailedRows < c.rows})
	if err == nil && o.progress != nil {
		o.progress(o.output.state.Summary.Rows, c.share)
	}
	return err
}

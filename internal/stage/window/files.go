package window

import (
	"context"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/table"
)

// Files are the Input of a job.
type Files struct {
	// Began stands for when the rows were stored.
	Began time.Time
	// Earlier gives the rows that an earlier run of the job has done, in their order.
	Earlier func(ctx context.Context, visit func(*table.Table) error) error
}

// inOrder lets each chunk wait for those before it.
type inOrder struct {
	Files
	stage  *Stage
	chunks chan chunk
	spare  sync.Pool
}

type chunk struct {
	request
	events *events
}

func (f Files) open(s *Stage) order {
	o := &inOrder{Files: f, stage: s, chunks: make(chan chunk, engine.MaxWorks)}
	o.spare.New = func() any { return new(events) }
	return o
}

func (o *inOrder) check(context.Context) error { return nil }

// submit does all that need not wait.
func (o *inOrder) submit(r request) {
	e := o.spare.Get().(*events)
	o.stage.read(e, &r.work.Table)
	r.work.Grow(e.size())
	o.chunks <- chunk{r, e}
}

// demand keeps chunks at hand for the steps on either side.
func (o *inOrder) demand() engine.Demand { return engine.Demand{Rows: 1 << 15} }

func (o *inOrder) run(ctx context.Context) error {
	state := newState(o.stage.plan, o.stage.plan.Shares.Windows)
	state.advice = "; sort the input by time"
	var size gauge
	var earlier events
	err := o.Earlier(ctx, func(t *table.Table) error {
		o.stage.read(&earlier, t)
		_, err := state.apply(&earlier, o.Began, false)
		return err
	})

	var passing sync.WaitGroup
	defer passing.Wait()
	early := map[int]chunk{}
	for next := 0; err == nil; {
		c, isThere := early[next]
		if !isThere {
			select {
			case c = <-o.chunks:
				early[fromfiles.ChunkOf(c.work).Number] = c
			case <-ctx.Done():
				return nil
			}
			continue
		}
		delete(early, next)
		next++
		var seen outcome
		if seen, err = state.apply(c.events, o.Began, false); err == nil {
			o.spare.Put(c.events)
			size.update(o.stage, state)
			passing.Go(func() {
				o.stage.attach(c.work, seen)
				c.done(c.work)
			})
		}
	}
	return err
}

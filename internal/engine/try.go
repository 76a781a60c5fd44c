package engine

import (
	"context"
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

// Try runs the stages on some tables, and stores nothing. It returns the work of each, or nil for
// those that were not finished when a stage gave up or ctx ended. The error says which it was.
func Try(ctx context.Context, stages []Stage, tables []*table.Table) ([]*Work, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	for _, stage := range stages {
		running.Go(func() {
			stage.Run(ctx, func(err error) {
				if err != nil {
					stop(err)
				}
			})
		})
	}
	finished := make(chan *Work, len(tables))
	for i, t := range tables {
		w := Aside(t)
		w.ID = uint64(i)
		Pass(ctx, stages, w, func(w *Work) { finished <- w })
	}
	works := make([]*Work, len(tables))
	for range tables {
		select {
		case w := <-finished:
			works[w.ID] = w
		case <-ctx.Done():
			return works, context.Cause(ctx)
		}
	}
	return works, nil
}

// Aside makes a work that no engine counts. Discard frees it.
func Aside(t *table.Table) *Work { return (&Work{Table: *t, rows: t.Rows()}).Copy() }

// Pass takes such a work through stages that are running, and calls done unless they stop first.
func Pass(ctx context.Context, stages []Stage, w *Work, done func(*Work)) {
	if w.Err != nil || len(stages) == 0 {
		done(w)
		return
	}
	stages[0].Submit(ctx, w, func(w *Work) { Pass(ctx, stages[1:], w, done) })
}

package spool

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/volley-inference/volley/internal/engine/parallel"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/sinks"
)

// Entries gives all of a job's in their order, some at a time. It may be called again.
type Entries func(visit func([]*Entry) error) error

// Stager is a Store that may refuse rows, or that can show many at once.
type Stager interface {
	// Stage finishes each entry, but shows no row before the commit. Close drops what was staged.
	Stage(ctx context.Context, job string, entries Entries) (commit func() error, err error)
}

// Stage implements tosinks.BuiltIn. Nothing may be written beside it.
func (s *Spool) Stage(ctx context.Context, job tosinks.Job) (commit func() error, err error) {
	entries := func(visit func([]*Entry) error) error { return s.entriesOf(job, visit) }
	if stager, ok := s.store.(Stager); ok {
		return stager.Stage(ctx, job.ID, entries)
	}
	return func() error { return StoreAll(ctx, s.store, entries) }, nil
}

// StoreAll is the commit of a Store that stages nothing.
func StoreAll(ctx context.Context, store Store, entries Entries) error {
	return entries(func(some []*Entry) error {
		store.Store(ctx, some, true)
		return context.Cause(ctx)
	})
}

// entriesOf reads the next entries while the visitor has the last.
func (s *Spool) entriesOf(job tosinks.Job, visit func([]*Entry) error) error {
	var visits parallel.Queue[error]
	awaitVisit := func() error {
		if visits.Len() == 0 {
			return nil
		}
		return visits.Take()
	}
	var some []*Entry
	bytes := 0
	handOver := func() error {
		if err := awaitVisit(); err != nil || len(some) == 0 {
			return err
		}
		handed := some
		visits.Start(func() error { return visit(handed) })
		some = nil
		bytes = 0
		return nil
	}
	answers := &answers{job: job}
	err := job.Each(func(r sinks.Result, t *result.Table) error {
		e := &Entry{result: r, table: t, Done: func(err error) { answers.note(r, err) }}
		if e.open() {
			some = append(some, e)
		}
		bytes += costOf(t)
		if bytes < s.maxBytes/2 {
			return nil
		}
		return handOver()
	})
	if err == nil {
		err = handOver()
	}
	return cmp.Or(err, awaitVisit(), answers.failure)
}

// answers takes those of a store to a job's entries.
type answers struct {
	job     tosinks.Job
	mu      sync.Mutex
	failure error
}

func (a *answers) note(r sinks.Result, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if refused, ok := errors.AsType[sinks.Refused](err); ok {
		a.job.Refuse(r, refused)
	} else {
		a.failure = cmp.Or(a.failure, err)
	}
}

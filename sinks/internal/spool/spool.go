// Package spool is the common part of the sinks that store rows: it queues
// results, and hands all that wait to one writer at a time.
package spool

import (
	"context"
	"log/slog"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/sinks"
)

const (
	maxBytes = 16 << 20
	// entryCost is charged for a result, on top of its buffers.
	entryCost = 4096
)

// Store is a destination. Its methods are called from one goroutine.
type Store interface {
	// Store finishes each entry, now or in a later call. flush asks for now.
	Store(ctx context.Context, entries []*Entry, flush bool)
	Close()
}

// Spool is a sinks.Closer.
type Spool struct {
	outage  *outage.Log
	room    *semaphore.Weighted
	queue   chan *Entry
	flush   chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

// New makes a spool, which stores nothing before Start.
func New(name string, log *slog.Logger) *Spool {
	if log == nil {
		log = slog.Default()
	}
	return &Spool{
		outage: outage.New(log.With("sink", name), "the sink is not storing results; holding them and retrying",
			"the sink stores results again"),
		room:    semaphore.NewWeighted(maxBytes),
		queue:   make(chan *Entry, maxBytes/entryCost),
		flush:   make(chan struct{}, 1),
		stopped: make(chan struct{}),
	}
}

// Start feeds the store until Close.
func (s *Spool) Start(store Store) *Spool {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() {
		defer close(s.stopped)
		defer store.Close()
		for ctx.Err() == nil {
			select {
			case first := <-s.queue:
				s.hand(ctx, store, []*Entry{first}, false)
			case <-s.flush:
				s.hand(ctx, store, nil, true)
			case <-ctx.Done():
			}
		}
	}()
	return s
}

func (s *Spool) hand(ctx context.Context, store Store, waiting []*Entry, flush bool) {
	for range len(s.queue) {
		waiting = append(waiting, <-s.queue)
	}
	var entries []*Entry
	var taken int64
	for _, e := range waiting {
		taken += e.cost
		if e.open() {
			entries = append(entries, e)
		}
	}
	store.Store(ctx, entries, flush)
	s.room.Release(taken)
}

// Write implements sinks.Sink, for programs that call a sink themselves.
func (s *Spool) Write(ctx context.Context, r sinks.Result, done func(error)) {
	t, err := result.Parse(r.Data, r.Kept)
	if err != nil {
		done(err)
		return
	}
	s.WriteTable(ctx, r, t, done)
}

// WriteTable is what a pipeline calls. The spool keeps the table.
func (s *Spool) WriteTable(ctx context.Context, r sinks.Result, t *result.Table, done func(error)) {
	r.Data = nil
	e := &Entry{Done: done, result: r, table: t, cost: int64(min(t.FullSize()+entryCost, maxBytes))}
	if err := s.room.Acquire(ctx, e.cost); err != nil {
		done(err)
		return
	}
	s.queue <- e
}

// Flush implements sinks.Sink.
func (s *Spool) Flush() {
	select {
	case s.flush <- struct{}{}:
	default:
	}
}

// Close implements sinks.Closer.
func (s *Spool) Close() {
	s.stop()
	<-s.stopped
}

// Problem implements sinks.Troubled.
func (s *Spool) Problem() error {
	_, err := s.outage.Current()
	return err
}

// Persist tries until it succeeds, and reports false if ctx ends first.
func (s *Spool) Persist(ctx context.Context, try func() error) bool {
	return backoff.Retry(func() error {
		err := try()
		if err == nil {
			s.outage.Succeed()
		} else if ctx.Err() == nil {
			s.outage.Fail(err)
		}
		return err
	}, backoff.WithContext(outage.Backoff(), ctx)) == nil
}

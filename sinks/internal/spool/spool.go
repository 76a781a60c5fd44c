// Package spool is the common part of the sinks that store rows: it queues
// results, and hands all that wait to one writer at a time.
package spool

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/sinks"
)

const (
	maxBytes = 16 << 20
	// These are charged for a result, on top of its buffers.
	entryCost  = 4096
	rowCost    = 128
	columnCost = 256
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
	store   Store

	// maxBytes is the room. limit sets it once, for the first pipeline to use the spool.
	maxBytes int
	limit    sync.Once
	memory   atomic.Int64
	// taken is the room of the entries that the store is working on.
	taken int64
}

// New makes a spool, which stores nothing before Start.
func New(name string, log *slog.Logger) *Spool {
	if log == nil {
		log = slog.Default()
	}
	return &Spool{
		outage: outage.New(log.With("sink", name), "the sink is not storing results; holding them and retrying",
			"the sink stores results again"),
		room:     semaphore.NewWeighted(maxBytes),
		maxBytes: maxBytes,
		queue:    make(chan *Entry, maxBytes/entryCost),
		flush:    make(chan struct{}, 1),
		stopped:  make(chan struct{}),
	}
}

// Start feeds the store until Close.
func (s *Spool) Start(store Store) *Spool {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.store = store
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

func (s *Spool) hand(ctx context.Context, store Store, first []*Entry, flush bool) {
	store.Store(ctx, append(s.open(first), s.More()...), flush)
	s.room.Release(s.taken)
	s.taken = 0
}

// More gives the store, during its Store, the entries that have come since.
func (s *Spool) More() []*Entry {
	var waiting []*Entry
	for range len(s.queue) {
		waiting = append(waiting, <-s.queue)
	}
	return s.open(waiting)
}

func (s *Spool) open(waiting []*Entry) (entries []*Entry) {
	for _, e := range waiting {
		s.taken += e.cost
		if e.open() {
			entries = append(entries, e)
		}
	}
	return entries
}

// LimitMemory gives a quarter of the bytes to the results that wait, and leaves the
// rest to what the store makes of them.
func (s *Spool) LimitMemory(bytes int) {
	s.limit.Do(func() {
		s.maxBytes = min(maxBytes, bytes/4)
		s.room = semaphore.NewWeighted(int64(s.maxBytes))
		s.memory.Store(int64(bytes))
	})
}

// Memory is what the store may hold, or zero if there is no bound.
func (s *Spool) Memory() int { return int(s.memory.Load()) }

// Trier is a Store that may be unable to take some columns.
type Trier interface {
	// Try says why the entry's rows would be refused, and stores nothing. It may be
	// called beside Store.
	Try(ctx context.Context, e *Entry) error
}

// Try says why the sink could not store such a result.
func (s *Spool) Try(ctx context.Context, t *result.Table) (refusal error) {
	r := sinks.Result{Kept: t.Kept, Source: sinks.Source{Time: time.Now()}}
	e := &Entry{Done: func(err error) { refusal = err }, result: r, table: t}
	if trier, ok := s.store.(Trier); e.open() && ok {
		return trier.Try(ctx, e)
	}
	return refusal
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
	e := &Entry{Done: done, result: r, table: t, cost: int64(min(costOf(t), s.maxBytes))}
	if err := s.room.Acquire(ctx, e.cost); err != nil {
		done(err)
		return
	}
	s.queue <- e
}

func costOf(t *result.Table) int {
	return t.FullSize() + entryCost + rowCost*t.Rows() + columnCost*len(t.Schema.Fields)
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

// Recovered ends an outage in the middle of a long try.
func (s *Spool) Recovered() { s.outage.Succeed() }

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

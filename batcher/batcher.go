// Package batcher turns ranges of rows into bounded batches. One mechanism
// merges small messages and splits large ones.
package batcher

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"
)

// Range is the rows of Source from From up to, but not including, To.
type Range[T any] struct {
	Source   T
	From, To int
	// RowBytes is the size of each of these rows.
	RowBytes int
	// Group keeps rows apart: all ranges of a batch have the same.
	Group string
	// IsUrgent puts the rows before all of their group that are not.
	IsUrgent bool
}

// Rows is the number of rows in the range.
func (r Range[T]) Rows() int { return r.To - r.From }

// Config bounds a batch. A zero MaxRows or MaxBytes is no bound.
type Config struct {
	MaxRows  int
	MaxBytes int
	// MaxDelay is how long the oldest row waits for its batch to fill.
	MaxDelay time.Duration
}

// Batcher is a queue of rows. Its methods are safe for concurrent use.
type Batcher[T any] struct {
	// turn lets one caller of Next at a time watch the queue, so that an
	// arrival wakes one goroutine and not all of them.
	turn                 chan struct{}
	changed              chan struct{}
	maxRowBytes, maxRows int

	mu    sync.Mutex
	queue queue[T]
}

// New returns an empty Batcher.
func New[T any](config Config) *Batcher[T] {
	return &Batcher[T]{
		turn:        make(chan struct{}, 1),
		changed:     make(chan struct{}, 1),
		maxRowBytes: cmp.Or(config.MaxBytes, math.MaxInt),
		maxRows:     cmp.Or(config.MaxRows, math.MaxInt),
		queue:       newQueue[T](config),
	}
}

// Add queues rows and never blocks: the caller bounds what it holds. It
// refuses rows that are too large for any batch.
func (b *Batcher[T]) Add(rows Range[T]) error {
	if rows.Rows() <= 0 {
		return nil
	}
	if rows.RowBytes > b.maxRowBytes {
		return fmt.Errorf("the row takes %d bytes, and a batch is limited to %d", rows.RowBytes, b.maxRowBytes)
	}
	b.mu.Lock()
	worthWaking := b.queue.push(rows, time.Now())
	b.mu.Unlock()
	if worthWaking {
		b.wake()
	}
	return nil
}

// SetMaxBytes bounds later batches, but never above the Config's MaxBytes. A row
// that is larger than the new bound travels alone.
func (b *Batcher[T]) SetMaxBytes(bytes int) {
	b.mu.Lock()
	b.queue.maxBytes = max(1, min(bytes, b.maxRowBytes))
	b.mu.Unlock()
	b.wake()
}

// SetMaxRows bounds later batches, but never above the Config's MaxRows.
func (b *Batcher[T]) SetMaxRows(rows int) {
	b.mu.Lock()
	b.queue.maxRows = max(1, min(rows, b.maxRows))
	b.mu.Unlock()
	b.wake()
}

// Drain ends all waiting for fuller batches, now and for rows added later.
func (b *Batcher[T]) Drain() {
	b.mu.Lock()
	b.queue.maxDelay = 0
	b.mu.Unlock()
	b.wake()
}

// Next waits until a batch is full or its oldest row has waited MaxDelay, and
// appends the batch to dst. Call it when a model slot is free: a busy model
// then gets fuller batches. It fails only when ctx ends, and takes no row then.
func (b *Batcher[T]) Next(ctx context.Context, dst []Range[T]) ([]Range[T], error) {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return dst, ctx.Err()
	}
	for ctx.Err() == nil {
		batch, wait := b.takeIfDue(dst)
		if len(batch) > len(dst) {
			return batch, nil
		}
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(wait)
		}
		select {
		case <-b.changed:
		case <-due:
		case <-ctx.Done():
		}
	}
	return dst, ctx.Err()
}

// TryNext is Next, but returns dst as it is where that would wait.
func (b *Batcher[T]) TryNext(dst []Range[T]) []Range[T] {
	batch, _ := b.takeIfDue(dst)
	return batch
}

// takeIfDue returns how long to wait, if rows are queued but no batch is due.
func (b *Batcher[T]) takeIfDue(dst []Range[T]) (batch []Range[T], wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lane, wait := b.queue.next(time.Now())
	switch {
	case lane == nil:
		return dst, 0
	case wait > 0:
		return dst, wait
	}
	return b.queue.take(lane, dst), 0
}

func (b *Batcher[T]) wake() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

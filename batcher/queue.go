package batcher

import (
	"cmp"
	"math"
	"time"
)

// queue decides what forms a batch and when. It has no lock and no clock.
type queue[T any] struct {
	maxRows, maxBytes int
	maxDelay          time.Duration

	waiting     []waitingRange[T]
	head        int
	rows, bytes int
}

type waitingRange[T any] struct {
	Range[T]
	since time.Time
}

func newQueue[T any](config Config) queue[T] {
	return queue[T]{
		maxRows:  cmp.Or(config.MaxRows, math.MaxInt),
		maxBytes: cmp.Or(config.MaxBytes, math.MaxInt),
		maxDelay: config.MaxDelay,
	}
}

func (q *queue[T]) push(rows Range[T], now time.Time) {
	q.waiting = append(q.waiting, waitingRange[T]{rows, now})
	q.rows += rows.Rows()
	q.bytes += rows.Rows() * rows.RowBytes
}

func (q *queue[T]) full() bool {
	return q.rows >= q.maxRows || q.bytes >= q.maxBytes
}

// timeLeft says how long the next batch may still wait, if any row is waiting.
func (q *queue[T]) timeLeft(now time.Time) (left time.Duration, waiting bool) {
	switch {
	case q.rows == 0:
		return 0, false
	case q.full():
		return 0, true
	}
	return q.maxDelay - now.Sub(q.waiting[q.head].since), true
}

// take moves the oldest rows that fit the bounds to dst.
func (q *queue[T]) take(dst []Range[T]) []Range[T] {
	rowsLeft, bytesLeft := q.maxRows, q.maxBytes
	for q.head < len(q.waiting) {
		next := &q.waiting[q.head].Range
		count := min(next.Rows(), rowsLeft)
		if next.RowBytes > 0 {
			count = min(count, bytesLeft/next.RowBytes)
		}
		if count == 0 {
			break
		}
		taken := *next
		taken.To = taken.From + count
		dst = append(dst, taken)

		rowsLeft -= count
		bytesLeft -= count * next.RowBytes
		q.rows -= count
		q.bytes -= count * next.RowBytes
		if next.From += count; next.Rows() == 0 {
			q.waiting[q.head] = waitingRange[T]{}
			q.head++
		}
	}
	q.compact()
	return dst
}

// compact reuses the front of the slice, once that is most of it.
func (q *queue[T]) compact() {
	if q.head < len(q.waiting)/2 {
		return
	}
	kept := copy(q.waiting, q.waiting[q.head:])
	clear(q.waiting[kept:])
	q.waiting, q.head = q.waiting[:kept], 0
}

package batcher

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// queue decides what forms a batch and when. It has no lock and no clock.
type queue[T any] struct {
	maxRows, maxBytes int
	maxDelay          time.Duration

	// lanes holds the groups that have rows waiting.
	lanes   []*lane[T]
	byGroup map[string]*lane[T]
	spare   *lane[T]
}

// lane is the waiting rows of one group.
type lane[T any] struct {
	group       string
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
		byGroup:  map[string]*lane[T]{},
	}
}

// push reports whether the next batch may now be due sooner.
func (q *queue[T]) push(rows Range[T], now time.Time) bool {
	wasEmpty := len(q.lanes) == 0
	l := q.byGroup[rows.Group]
	if l == nil {
		l = q.spare
		q.spare = nil
		if l == nil {
			l = &lane[T]{}
		}
		l.group = rows.Group
		q.byGroup[rows.Group] = l
		q.lanes = append(q.lanes, l)
	}
	l.insert(waitingRange[T]{rows, now})
	l.rows += rows.Rows()
	l.bytes += rows.Rows() * rows.RowBytes
	return wasEmpty || q.full(l)
}

func (l *lane[T]) insert(added waitingRange[T]) {
	at := len(l.waiting)
	for added.IsUrgent && at > l.head && !l.waiting[at-1].IsUrgent {
		at--
		// Those that it passes stay as due as they were.
		added.since = l.waiting[at].since
	}
	l.waiting = slices.Insert(l.waiting, at, added)
}

func (q *queue[T]) full(l *lane[T]) bool { return l.rows >= q.maxRows || l.bytes >= q.maxBytes }

// next returns the lane of the next batch, if any row is waiting, and how long
// it may still wait. An overdue lane goes before a full one, so none starves.
func (q *queue[T]) next(now time.Time) (*lane[T], time.Duration) {
	if len(q.lanes) == 0 {
		return nil, 0
	}
	oldest := slices.MinFunc(q.lanes, func(a, b *lane[T]) int {
		return a.waiting[a.head].since.Compare(b.waiting[b.head].since)
	})
	left := q.maxDelay - now.Sub(oldest.waiting[oldest.head].since)
	if full := slices.IndexFunc(q.lanes, q.full); left > 0 && full >= 0 {
		return q.lanes[full], 0
	}
	return oldest, left
}

// take moves the lane's oldest rows that fit the bounds to dst, and at least one.
func (q *queue[T]) take(l *lane[T], dst []Range[T]) []Range[T] {
	rowsLeft := q.maxRows
	bytesLeft := max(q.maxBytes, l.waiting[l.head].RowBytes)
	for l.head < len(l.waiting) {
		next := &l.waiting[l.head].Range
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
		l.rows -= count
		l.bytes -= count * next.RowBytes
		next.From += count
		if next.Rows() == 0 {
			l.waiting[l.head] = waitingRange[T]{}
			l.head++
		}
	}
	l.compact()
	if l.rows == 0 {
		delete(q.byGroup, l.group)
		q.lanes, q.spare = slices.DeleteFunc(q.lanes, func(other *lane[T]) bool { return other == l }), l
	}
	return dst
}

// compact reuses the front of the slice, once that is most of it.
func (l *lane[T]) compact() {
	if l.head < len(l.waiting)/2 {
		return
	}
	kept := copy(l.waiting, l.waiting[l.head:])
	clear(l.waiting[kept:])
	l.waiting = l.waiting[:kept]
	l.head = 0
}

package scorer

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/model"
)

// maxAutoConcurrency bounds the search.
const maxAutoConcurrency = 256

// limiter says how many slots may call the model.
type limiter struct {
	most  int
	limit atomic.Int32
	// calls are in flight, and sinceFull counts those begun since they reached the limit.
	calls, sinceFull atomic.Int32
	// hasSpareSlot keeps the limit at two or more.
	hasSpareSlot atomic.Bool

	mu sync.Mutex
	// search is nil if the limit is fixed.
	search *search
	// raised is closed, and replaced, when the limit goes up.
	raised chan struct{}
}

func newLimiter(fixed int, spec model.Spec, hasRequests bool) *limiter {
	l := &limiter{most: cmp.Or(fixed, spec.MaxConcurrency, maxAutoConcurrency), raised: make(chan struct{})}
	first := cmp.Or(fixed, min(cmp.Or(spec.Concurrency, 2), l.most))
	if fixed > 0 || spec.Runs == model.InProcess || l.most == 1 {
		l.most = first
	} else {
		l.search = newSearch(first, l.most)
	}
	if l.search != nil && hasRequests {
		l.search.favourRequests()
		first = l.search.limit
	}
	l.limit.Store(int32(first))
	return l
}

func (l *limiter) slots() int { return int(l.limit.Load()) }

// await waits until a slot is within the limit, and reports false if ctx ends first.
func (l *limiter) await(ctx context.Context, slot int) bool {
	for ctx.Err() == nil {
		l.mu.Lock()
		allowed := slot < l.slots()
		raised := l.raised
		l.mu.Unlock()
		if allowed {
			return true
		}
		select {
		case <-raised:
		case <-ctx.Done():
		}
	}
	return false
}

// begin counts a call, and reports whether the limit has been reached lately.
func (l *limiter) begin() (isFull bool) {
	limit := l.limit.Load()
	if l.calls.Add(1) >= limit {
		l.sinceFull.Store(0)
	}
	return l.sinceFull.Add(1) <= 2*limit
}

func (l *limiter) end() { l.calls.Add(-1) }

// keepSpareSlot lets other rows pass a suspect that hangs, unless the limit is fixed.
func (l *limiter) keepSpareSlot(keep bool) {
	if l.hasSpareSlot.Swap(keep) != keep {
		l.adjust(func(*search) {})
	}
}

// observe takes a batch that a slot waited for, and then was busy with.
func (l *limiter) observe(rows int, waited, busy time.Duration) {
	l.adjust(func(s *search) { s.observe(rows, waited, busy) })
}

// giveWay is for a model that says it is busy, or does not answer in time.
func (l *limiter) giveWay() { l.adjust(func(s *search) { s.giveWay(time.Now()) }) }

func (l *limiter) adjust(change func(*search)) {
	if l.search == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	change(l.search)
	limit := int32(l.search.limit)
	if l.hasSpareSlot.Load() {
		limit = max(limit, 2)
	}
	before := l.limit.Swap(limit)
	if before < limit {
		close(l.raised)
		l.raised = make(chan struct{})
	}
}

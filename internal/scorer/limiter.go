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

	mu sync.Mutex
	// search is nil if the limit is fixed.
	search *search
	// raised is closed, and replaced, when the limit goes up.
	raised chan struct{}
}

func newLimiter(fixed int, spec model.Spec) *limiter {
	l := &limiter{most: cmp.Or(fixed, spec.MaxConcurrency, maxAutoConcurrency), raised: make(chan struct{})}
	first := cmp.Or(fixed, min(cmp.Or(spec.Concurrency, 2), l.most))
	if fixed > 0 || spec.Computes || l.most == 1 {
		l.most = first
	} else {
		l.search = newSearch(first, l.most)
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
	if before := l.limit.Swap(int32(l.search.limit)); int(before) < l.search.limit {
		close(l.raised)
		l.raised = make(chan struct{})
	}
}

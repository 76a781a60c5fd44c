// Package parallel spreads steps over the cores, with results that do not depend on how many there are.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// Each does step 0 up to count. It returns the error of the first in that order that failed.
func Each(count int, step func(i int) error) error {
	errs := make([]error, count)
	var next atomic.Int64
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), count) - 1 {
		others.Go(func() { takeSteps(&next, step, errs) })
	}
	takeSteps(&next, step, errs)
	others.Wait()
	return cmp.Or(errs...)
}

func takeSteps(next *atomic.Int64, step func(i int) error, errs []error) {
	for i := int(next.Add(1) - 1); i < len(errs); i = int(next.Add(1) - 1) {
		errs[i] = step(i)
	}
}

// Queue runs steps side by side, and gives their results in the order in which they were
// started. It is for one goroutine, which also bounds its length.
type Queue[T any] struct{ steps []*step[T] }

type step[T any] struct {
	result T
	done   chan struct{}
}

// Start adds a step.
func (q *Queue[T]) Start(do func() T) {
	s := &step[T]{done: make(chan struct{})}
	q.steps = append(q.steps, s)
	go s.run(do)
}

func (s *step[T]) run(do func() T) {
	defer close(s.done)
	s.result = do()
}

// Len counts the steps whose results have not been taken.
func (q *Queue[T]) Len() int { return len(q.steps) }

// Done is closed when the oldest step is done. It is nil if there is none.
func (q *Queue[T]) Done() <-chan struct{} {
	if len(q.steps) == 0 {
		return nil
	}
	return q.steps[0].done
}

// IsReady reports whether Take would not wait.
func (q *Queue[T]) IsReady() bool {
	select {
	case <-q.Done():
		return true
	default:
		return false
	}
}

// Take waits for the oldest step.
func (q *Queue[T]) Take() T {
	s := q.steps[0]
	q.steps[0] = nil
	q.steps = q.steps[1:]
	<-s.done
	return s.result
}

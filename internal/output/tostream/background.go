package tostream

import "sync"

// background is a wait group that ignores a task offered after the wait has begun,
// which a sink's late answer can be.
type background struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (b *background) start(task func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.running.Go(task)
	}
}

func (b *background) wait() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.running.Wait()
}

package engine

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// largeWork is the size, in bytes, from which a goroutine of its own pays.
const largeWork = 64 << 10

// decodeAll takes each received work up to its first stage. Small works go in
// their order, and large ones side by side once they queue up.
func (e *Engine) decodeAll() {
	var helpers errgroup.Group
	helpers.SetLimit(runtime.GOMAXPROCS(0))
	defer func() { _ = helpers.Wait() }()

	// The first rows go alone. They show how much memory a work takes.
	hasSeenRows := false
	for {
		w, ok := e.nextToDecode()
		if !ok {
			return
		}
		if w.Bytes < largeWork || !hasSeenRows || len(e.received) == 0 {
			rows := e.decode(w)
			hasSeenRows = hasSeenRows || rows > 0
			continue
		}
		reserved := e.account.reserve()
		helpers.Go(func() error {
			e.decode(w)
			e.account.unreserve(reserved)
			return nil
		})
	}
}

// nextToDecode waits for a work, and for the memory to decode it in. It reports
// false if the engine stops first.
func (e *Engine) nextToDecode() (w *Work, ok bool) {
	select {
	case w = <-e.received:
	case <-e.life.Done():
		return nil, false
	}
	for !e.account.canDecode() {
		select {
		case <-e.account.shrunk:
		case <-e.life.Done():
			return nil, false
		}
	}
	return w, true
}

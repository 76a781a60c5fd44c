package engine

import (
	"sync"
	"time"
)

// wakeEvery is how many rows or acks it takes to wake the puller of a busy engine.
const wakeEvery = 64

// account is the one count of the engine's progress and memory.
type account struct {
	// maxBytes bounds what is received, and again what that grows by.
	maxBytes  int
	lookAhead time.Duration
	// freed wakes the puller, shrunk the decoder, and emptied a drain.
	freed, shrunk, emptied chan struct{}

	mu sync.Mutex
	// These count the works that have not yet reached a state.
	undecoded, unscored, unreleased, unacked int
	// openRows are decoded, and not yet settled.
	openRows                            int
	scoredRows, failedRows, refusedRows int64
	skippedRows, unreadable             int64
	recent                              recentRows

	receivedBytes, grownBytes int
	// usualGrowth is the most that a recent work has grown by.
	usualGrowth int

	settledSinceWake int
	pace             pace
}

func newAccount(maxBytes int) *account {
	return &account{
		maxBytes: maxBytes,
		freed:    make(chan struct{}, 1),
		shrunk:   make(chan struct{}, 1),
		emptied:  make(chan struct{}, 1),
	}
}

func wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

func (a *account) noteReceived(w *Work) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.undecoded++
	a.unscored++
	a.unreleased++
	a.unacked++
	a.receivedBytes += w.Bytes
}

func (a *account) noteDecoded(rows int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.undecoded--
	a.openRows += rows
	a.pace.noteWork(rows)
	if a.undecoded == 0 {
		wake(a.freed)
	}
}

// grow counts more bytes for a work, which has then grown by total.
func (a *account) grow(bytes, total int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.grownBytes += bytes
	a.usualGrowth = max(a.usualGrowth, total)
}

func (a *account) settle(rows int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.openRows -= rows
	a.pace.settled += rows
	a.settledSinceWake += rows
	if a.openRows < wakeEvery || a.settledSinceWake >= wakeEvery {
		a.settledSinceWake = 0
		wake(a.freed)
	}
}

func (a *account) reopen(rows int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.openRows += rows
}

func (a *account) noteScored() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unscored--
}

func (a *account) noteReleased(w *Work) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isFull() {
		wake(a.freed)
	}
	a.unreleased--
	a.receivedBytes -= w.Bytes
	a.shrink(w.grownBytes)
}

func (a *account) noteAcked(rows rowCounts) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.scoredRows += int64(rows.all - rows.failed - rows.refused)
	a.failedRows += int64(rows.failed + rows.refused)
	a.refusedRows += int64(rows.refused)
	a.skippedRows += int64(rows.skipped)
	if rows.isRejected && rows.all == 0 {
		a.unreadable++
	}
	a.recent.add(rows)
	a.unacked--
	if a.unacked < wakeEvery || a.unacked%wakeEvery == 0 {
		wake(a.freed)
	}
	if a.unacked == 0 {
		wake(a.emptied)
	}
}

func (a *account) canDecode() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.grownBytes < a.maxBytes
}

// reserve sets aside what a work will probably grow by, while others are decoded beside it.
func (a *account) reserve() (bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	bytes = a.usualGrowth
	a.grownBytes += bytes
	a.usualGrowth -= a.usualGrowth / 8
	return bytes
}

func (a *account) unreserve(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shrink(bytes)
}

// shrink needs the lock.
func (a *account) shrink(bytes int) {
	if a.grownBytes >= a.maxBytes {
		wake(a.shrunk)
	}
	a.grownBytes -= bytes
}

// Package outage reports a lasting fault in a few log lines, however often it
// shows, and paces the retries.
package outage

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const remindEvery = time.Minute

// Backoff never gives up, and stays short so that a recovery is noticed soon.
func Backoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(25*time.Millisecond), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
}

// Log follows the health of one thing. Its methods are safe for concurrent use.
type Log struct {
	log          *slog.Logger
	failing, fit string

	active atomic.Bool

	mu            sync.Mutex
	err           error
	since, logged time.Time
	announced     bool
}

// New takes the lines for the start of a fault and for its end.
func New(log *slog.Logger, failing, fit string) *Log {
	return &Log{log: log, failing: failing, fit: fit}
}

// FailQuietly notes a failure that the caller will tell of itself.
func (l *Log) FailQuietly(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = err
	if !l.active.Swap(true) {
		l.since = time.Now()
	}
}

// Fail notes a failure.
func (l *Log) Fail(err error) {
	l.FailQuietly(err)
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.logged.IsZero() || now.Sub(l.logged) >= remindEvery {
		l.logged = now
		l.announced = true
		l.log.Warn(l.failing, "error", err)
	}
}

// Succeed notes a success, and is cheap when there is no fault.
func (l *Log) Succeed() {
	if !l.active.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active.Swap(false) && l.announced {
		l.log.Info(l.fit, "after", time.Since(l.since).Round(time.Millisecond).String())
	}
	l.err = nil
	l.announced = false
}

// Current returns how long the fault has lasted and its latest error, or nil.
func (l *Log) Current() (time.Duration, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		return 0, nil
	}
	return time.Since(l.since), l.err
}

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Mismatch is a reply that does not fit its call. If no other kind has come, waiting is unlikely to help.
type Mismatch struct{ Err error }

func (m Mismatch) Error() string { return m.Err.Error() }

func (m Mismatch) Unwrap() error { return m.Err }

// Package pace spaces the calls to a model: to the rate that the user gives, to the pauses
// that the server asks for, and to the rate that those pauses show it to have.
package pace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

const (
	// firstPause is for a server that does not say how long. It doubles up to maxGuessedPause.
	firstPause, maxGuessedPause = time.Second, 30 * time.Second
	// longPause is worth a warning each time.
	longPause = 2 * time.Minute
	// catchUp lets a late call be followed by an early one.
	catchUp = 50 * time.Millisecond
	// bytesPerToken stands in until a reply has shown the real ratio.
	bytesPerToken = 4
)

// Pacer serves one model. Its methods are safe for concurrent use.
type Pacer struct {
	// These are what one request and one token take of a minute, or zero.
	perRequest, perToken float64
	log                  *slog.Logger
	tell                 rate.Sometimes
	// isActive is false while there is nothing to wait for.
	isActive atomic.Bool
	// first is held by the call that is next.
	first chan struct{}

	mu sync.Mutex
	// requestsDue and tokensDue are when the calls so far are paid for.
	requestsDue, tokensDue time.Time
	pausedAt, pausedUntil  time.Time
	guessedPause           time.Duration
	learnt                 learnt
	// tokens were counted for so many bytes.
	tokens, bytes float64
}

// New takes zero for no bound.
func New(requestsPerMinute, tokensPerMinute int, log *slog.Logger) *Pacer {
	p := &Pacer{log: log, first: make(chan struct{}, 1), tokens: 1, bytes: bytesPerToken}
	p.tell.Interval = time.Minute
	if requestsPerMinute > 0 {
		p.perRequest = float64(time.Minute) / float64(requestsPerMinute)
	}
	if tokensPerMinute > 0 {
		p.perToken = float64(time.Minute) / float64(tokensPerMinute)
	}
	p.isActive.Store(requestsPerMinute > 0 || tokensPerMinute > 0)
	return p
}

// Turn is the leave to make one call.
type Turn struct {
	Waited time.Duration

	began time.Time
	bytes int
	// tokens is what the call was expected to take.
	tokens float64
}

// Await takes the size of the call's input, and fails only if ctx ends.
func (p *Pacer) Await(ctx context.Context, bytes int) (Turn, error) {
	if !p.isActive.Load() {
		return Turn{}, nil
	}
	asked := time.Now()
	select {
	case p.first <- struct{}{}:
		defer func() { <-p.first }()
	case <-ctx.Done():
		return Turn{}, ctx.Err()
	}
	for {
		turn, wait := p.take(bytes)
		if wait <= 0 {
			turn.Waited = time.Since(asked)
			return turn, nil
		}
		// A reply may show meanwhile that fewer tokens were used.
		if !outage.Sleep(ctx, min(wait, time.Second)) {
			return Turn{}, ctx.Err()
		}
	}
}

func (p *Pacer) take(bytes int) (turn Turn, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	wait = latest(p.requestsDue, p.tokensDue, p.pausedUntil).Sub(now)
	if wait > 0 {
		return turn, wait
	}
	turn = Turn{began: now, bytes: bytes, tokens: float64(bytes) * p.tokens / p.bytes}
	earliest := latest(now.Add(-catchUp), p.pausedUntil)
	perRequest := max(p.perRequest, p.learnt.perRequest(now, now.Sub(p.pausedUntil)))
	p.requestsDue = latest(p.requestsDue, earliest).Add(time.Duration(perRequest))
	p.tokensDue = latest(p.tokensDue, earliest).Add(time.Duration(turn.tokens * p.perToken))
	return turn, 0
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Report takes how a call has ended, and says whether the server has asked to wait.
func (p *Pacer) Report(turn Turn, usage model.Usage, err error) (mustWait bool) {
	asked, mustWait := errors.AsType[*model.WaitError](err)
	if !mustWait && !p.isActive.Load() {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	used := float64(usage.InputTokens + usage.OutputTokens)
	if used > 0 || err != nil {
		p.tokensDue = p.tokensDue.Add(time.Duration((used - turn.tokens) * p.perToken))
	}
	if used > 0 && turn.bytes > 0 {
		p.tokens += used
		p.bytes += float64(turn.bytes)
	}
	p.requestsDue = p.requestsDue.Add(time.Duration(float64(usage.Retries) * p.perRequest))
	// A call from before the pause says nothing new.
	isNews := p.pausedAt.IsZero() || turn.began.After(p.pausedAt)
	if mustWait {
		p.pause(asked, isNews)
		return true
	}
	p.learnt.taken++
	if isNews {
		p.guessedPause = 0
	}
	return false
}

func (p *Pacer) pause(asked *model.WaitError, isNews bool) {
	now := time.Now()
	if isNews {
		p.pausedAt = now
		p.guessedPause = min(max(2*p.guessedPause, firstPause), maxGuessedPause)
		p.learnt.noteRefusal(now, now.Sub(p.pausedUntil))
	}
	pause := cmp.Or(asked.After, p.guessedPause)
	p.pausedUntil = latest(p.pausedUntil, now.Add(pause))
	p.isActive.Store(true)
	attributes := []any{"for", pause.String(), "reason", asked.Reason}
	if pause >= longPause && isNews {
		p.log.Warn("the model's server asks for a long pause; waiting", attributes...)
		return
	}
	p.tell.Do(func() { p.log.Info("the model's server asks to wait; slowing down", attributes...) })
}

// Warning is nil unless a long pause is still ahead.
func (p *Pacer) Warning() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pausedUntil.Sub(p.pausedAt) < longPause || time.Now().After(p.pausedUntil) {
		return nil
	}
	return fmt.Errorf("the model's server has asked to wait until %s", p.pausedUntil.UTC().Format(time.RFC3339))
}

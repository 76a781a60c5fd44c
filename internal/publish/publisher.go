// Package publish stores messages in JetStream, retrying until they are stored
// and splitting those that are too large.
package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/trouble"
)

const (
	maxBytesInFlight = 16 << 20
	// messageCost is charged for headers and bookkeeping.
	messageCost = 1024
	ackTimeout  = 5 * time.Second
)

// Publisher is safe for concurrent use.
type Publisher struct {
	// Trouble says whether messages are being refused.
	Trouble *trouble.Log
	// Retries counts the messages that were sent again.
	Retries atomic.Int64

	js   jetstream.JetStream
	room *semaphore.Weighted

	mu      sync.Mutex
	pending map[*nats.Msg]pending
}

type pending struct {
	done    func(error)
	backoff backoff.BackOff
}

// New returns a Publisher, which must be closed.
func New(conn *nats.Conn, log *slog.Logger) (*Publisher, error) {
	p := &Publisher{
		Trouble: trouble.New(log, "the broker is not storing messages; holding them and retrying", "the broker stores messages again"),
		room:    semaphore.NewWeighted(maxBytesInFlight), pending: map[*nats.Msg]pending{},
	}
	var err error
	p.js, err = jetstream.New(conn,
		jetstream.WithPublishAsyncMaxPending(math.MaxInt32), jetstream.WithPublishAsyncTimeout(ackTimeout),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, msg *nats.Msg, err error) { p.retry(msg, err) }),
		jetstream.WithPublishAsyncAckHandler(func(_ jetstream.JetStream, msg *nats.Msg, _ *jetstream.PubAck) {
			p.Trouble.Succeed()
			p.finish(msg, nil)
		}))
	return p, err
}

func cost(msg *nats.Msg) int64 { return int64(min(len(msg.Data)+messageCost, maxBytesInFlight)) }

// Publish sends a message, which needs a Nats-Msg-Id to make retries harmless.
// It blocks while too much is in flight. It calls done once, with nil when the
// message is stored or with an error that no retry can cure. done must not block.
func (p *Publisher) Publish(ctx context.Context, msg *nats.Msg, done func(error)) {
	if err := p.room.Acquire(ctx, cost(msg)); err != nil {
		done(err)
		return
	}
	p.mu.Lock()
	p.pending[msg] = pending{done: done}
	p.mu.Unlock()
	p.send(msg)
}

// PublishAll is Publish for the parts of one whole.
func (p *Publisher) PublishAll(ctx context.Context, parts []*nats.Msg, done func(error)) {
	var mu sync.Mutex
	var first error
	left := len(parts)
	for _, part := range parts {
		p.Publish(ctx, part, func(err error) {
			mu.Lock()
			defer mu.Unlock()
			if first == nil {
				first = err
			}
			if left--; left == 0 {
				done(first)
			}
		})
	}
}

// Store is PublishAll, but waits for the outcome.
func (p *Publisher) Store(ctx context.Context, parts ...*nats.Msg) error {
	if len(parts) == 0 {
		return nil
	}
	outcome := make(chan error, 1)
	p.PublishAll(ctx, parts, func(err error) { outcome <- err })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Publisher) send(msg *nats.Msg) {
	if _, err := p.js.PublishMsgAsync(msg); err != nil {
		p.retry(msg, err)
	}
}

func isPermanent(err error) bool {
	var refusal *jetstream.APIError
	return errors.As(err, &refusal) && refusal.Code == http.StatusBadRequest ||
		errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadHeaderMsg) || errors.Is(err, nats.ErrConnectionClosed)
}

func (p *Publisher) retry(msg *nats.Msg, cause error) {
	err := fmt.Errorf("publishing to %q: %w", msg.Subject, cause)
	if isPermanent(cause) {
		p.finish(msg, err)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	entry, open := p.pending[msg]
	if !open {
		return
	}
	p.Trouble.Fail(err)
	p.Retries.Add(1)
	if entry.backoff == nil {
		entry.backoff = trouble.Backoff()
		p.pending[msg] = entry
	}
	time.AfterFunc(entry.backoff.NextBackOff(), func() {
		p.mu.Lock()
		_, open := p.pending[msg]
		p.mu.Unlock()
		if open {
			p.send(msg)
		}
	})
}

func (p *Publisher) finish(msg *nats.Msg, err error) {
	p.mu.Lock()
	entry, open := p.pending[msg]
	delete(p.pending, msg)
	p.mu.Unlock()
	if open {
		p.room.Release(cost(msg))
		entry.done(err)
	}
}

// Close abandons what is still in flight, without calling its done.
func (p *Publisher) Close() {
	p.mu.Lock()
	clear(p.pending)
	p.mu.Unlock()
	p.js.CleanupPublisher()
}

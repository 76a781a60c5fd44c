// Package publish stores messages in JetStream, retrying until they are stored
// and splitting those that are too large.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/report/outage"
)

const (
	maxBytesInFlight = 16 << 20
	// messageCost also keeps small messages to a thousand, which covers a long round
	// trip. More would only queue at the server, and cost the collector.
	messageCost            = 16 << 10
	ackTimeout, checkEvery = 5 * time.Second, 250 * time.Millisecond
)

// Publisher is safe for concurrent use. It reads the acks itself, as the client's
// futures, timers and JSON take a fifth of a worker's time on small messages.
type Publisher struct {
	// Outage says whether messages are being refused.
	Outage *outage.Log

	conn     *nats.Conn
	inbox    string
	acks     *nats.Subscription
	room     *semaphore.Weighted
	maxBytes int
	limited  sync.Once
	closed   chan struct{}
	limit    atomic.Int64

	mu sync.Mutex
	// pending goes by the subject of the ack.
	pending map[string]*pending
	count   uint64
}

type pending struct {
	nats.Msg
	done    func(error)
	backoff backoff.BackOff
	// unanswered is the time since it was sent, and negative while it waits to be sent again.
	unanswered time.Duration
}

// New returns a Publisher, which must be closed.
func New(conn *nats.Conn, log *slog.Logger) (p *Publisher, err error) {
	p = &Publisher{
		Outage: outage.New(log, "the broker is not storing messages; holding them and retrying",
			"the broker stores messages again"),
		conn:     conn,
		inbox:    conn.NewInbox() + ".",
		room:     semaphore.NewWeighted(maxBytesInFlight),
		maxBytes: maxBytesInFlight,
		closed:   make(chan struct{}),
		pending:  map[string]*pending{},
	}
	p.acks, err = conn.Subscribe(p.inbox+"*", p.answered)
	if err != nil {
		return nil, err
	}
	go p.watch(conn.Stats().Reconnects)
	return p, nil
}

// LimitMemory lowers the bound on what is in flight. Only the first call counts, which comes
// before the first message.
func (p *Publisher) LimitMemory(bytes int) {
	p.limited.Do(func() {
		p.maxBytes = min(bytes, maxBytesInFlight)
		p.room = semaphore.NewWeighted(int64(p.maxBytes))
	})
}

// ErrTooLarge is for a message that its stream would never store.
var ErrTooLarge = errors.New("the message is larger than its stream takes")

// SetLimit gives the size of the largest message that the stream would store, even when empty.
func (p *Publisher) SetLimit(bytes int) { p.limit.Store(int64(bytes)) }

// Limit is the last that was set.
func (p *Publisher) Limit() int { return cmp.Or(int(p.limit.Load()), math.MaxInt) }

func (p *Publisher) cost(msg *nats.Msg) int64 {
	return int64(min(len(msg.Data)+messageCost, p.maxBytes))
}

// Publish sends a message, which needs a Nats-Msg-Id to make retries harmless.
// It blocks while too much is in flight. It calls done once, with nil when the
// message is stored or with an error that no retry can cure. done must not block.
func (p *Publisher) Publish(ctx context.Context, msg *nats.Msg, done func(error)) {
	if err := p.room.Acquire(ctx, p.cost(msg)); err != nil {
		done(err)
		return
	}
	m := &pending{Msg: nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, done: done}
	var reply [64]byte
	p.mu.Lock()
	p.count++
	m.Reply = string(strconv.AppendUint(append(reply[:0], p.inbox...), p.count, 36))
	p.pending[m.Reply] = m
	p.mu.Unlock()
	p.send(m)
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
			left--
			if left == 0 {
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

func (p *Publisher) send(m *pending) {
	if err := p.conn.PublishMsg(&m.Msg); err != nil {
		p.retry(m.Reply, err)
	}
}

func (p *Publisher) answered(ack *nats.Msg) {
	if err := readAck(ack); err != nil {
		p.retry(ack.Subject, err)
		return
	}
	p.Outage.Succeed()
	p.finish(ack.Subject, nil)
}

// watch sends again what got no answer, or may have been lost with a connection.
func (p *Publisher) watch(reconnects uint64) {
	tick := time.NewTicker(checkEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-p.closed:
			return
		}
		before := reconnects
		reconnects = p.conn.Stats().Reconnects
		for _, reply := range p.overdue(reconnects != before) {
			p.retry(reply, nats.ErrTimeout)
		}
	}
}

func (p *Publisher) overdue(all bool) (replies []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for reply, m := range p.pending {
		if m.unanswered < 0 {
			continue
		}
		m.unanswered += checkEvery
		if all || m.unanswered > ackTimeout {
			replies = append(replies, reply)
		}
	}
	return replies
}

func (p *Publisher) retry(reply string, cause error) {
	p.mu.Lock()
	m := p.pending[reply]
	p.mu.Unlock()
	// A stream that is too small for a message says only that it is full.
	if m != nil && (isTooLarge(cause) || !Fits(&m.Msg, p.Limit())) {
		p.finish(reply, fmt.Errorf("%w: %w", ErrTooLarge, cause))
		return
	}
	if isPermanent(cause) {
		p.finish(reply, cause)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	m = p.pending[reply]
	if m == nil || m.unanswered < 0 {
		return
	}
	p.Outage.Fail(m.explain(cause))
	m.unanswered = -1
	if m.backoff == nil {
		m.backoff = outage.Backoff()
	}
	time.AfterFunc(m.backoff.NextBackOff(), func() {
		p.mu.Lock()
		open := p.pending[reply] != nil
		m.unanswered = 0
		p.mu.Unlock()
		if open {
			p.send(m)
		}
	})
}

func (m *pending) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("publishing to %q: %w", m.Subject, err)
}

func (p *Publisher) finish(reply string, err error) {
	p.mu.Lock()
	m := p.pending[reply]
	delete(p.pending, reply)
	p.mu.Unlock()
	if m != nil {
		p.room.Release(p.cost(&m.Msg))
		m.done(m.explain(err))
	}
}

// Close abandons what is still in flight, without calling its done.
func (p *Publisher) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.acks != nil {
		_ = p.acks.Unsubscribe()
		close(p.closed)
	}
	p.acks = nil
	clear(p.pending)
}

package pipeline

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// The replies are sent by hand, so that a held message need not keep its payload.
var ack, nak, inProgress = []byte("+ACK"), []byte("-NAK"), []byte("+WPI")

// ledger knows every message that is held, and alone answers the broker for it.
// A reply that is lost only causes a redelivery, so its error is dropped.
type ledger struct {
	conn *nats.Conn

	mu      sync.Mutex
	entries map[messageKey]entry
	newest  messageKey
}

// messageKey has the time, as a recreated stream uses its sequences again.
type messageKey struct {
	sequence uint64
	stored   int64
}

type entry struct {
	reply   string
	touched time.Time
}

func newLedger(conn *nats.Conn) *ledger { return &ledger{conn: conn, entries: map[messageKey]entry{}} }

func (h *held) key() messageKey { return messageKey{h.source.Sequence, h.source.Time.UnixNano()} }

// hold reports false for a redelivery of a message that is held already.
func (l *ledger) hold(h *held, reply string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, before := h.key(), len(l.entries)
	if key.stored > l.newest.stored {
		// A later message with no later sequence comes from a new stream.
		if key.sequence <= l.newest.sequence {
			l.disown(key.stored)
		}
		l.newest = key
	}
	l.entries[key] = entry{reply, h.arrived}
	return len(l.entries) > before
}

func (l *ledger) ack(h *held) {
	l.mu.Lock()
	e := l.entries[h.key()]
	l.mu.Unlock()
	l.answer(e.reply, ack)
	// Last, so that a drain does not end before the ack is sent.
	l.mu.Lock()
	delete(l.entries, h.key())
	l.mu.Unlock()
}

func (l *ledger) answer(reply string, answer []byte) {
	if reply != "" {
		_ = l.conn.Publish(reply, answer)
	}
}

// touch keeps alive the messages that the broker has not heard of since then.
func (l *ledger) touch(since time.Time) {
	var replies []string
	now := time.Now()
	l.mu.Lock()
	for key, e := range l.entries {
		if e.touched.Before(since) {
			l.entries[key], replies = entry{e.reply, now}, append(replies, e.reply)
		}
	}
	l.mu.Unlock()
	for _, reply := range replies {
		l.answer(reply, inProgress)
	}
}

// disownBefore keeps the messages of a deleted stream from acking those that
// have their sequences in a new one.
func (l *ledger) disownBefore(created time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disown(created.UnixNano())
}

func (l *ledger) disown(before int64) {
	for key := range l.entries {
		if key.stored < before {
			l.entries[key] = entry{}
		}
	}
}

// handBack gives all messages back to the broker, and says how many there were.
func (l *ledger) handBack() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := len(l.entries)
	for _, e := range l.entries {
		l.answer(e.reply, nak)
	}
	clear(l.entries)
	if l.conn.IsConnected() {
		_ = l.conn.FlushTimeout(2 * time.Second)
	}
	return count
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

func (p *pipeline) keepAlive() {
	for {
		step := p.consumer.info().Config.AckWait / 6
		if !sleep(p.work, min(step, time.Second)) {
			return
		}
		if p.JetStream.Conn().IsConnected() {
			p.ledger.touch(time.Now().Add(-2 * step))
		}
	}
}

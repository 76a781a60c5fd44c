package fromstream

import (
	"cmp"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/volley-inference/volley/sinks"
)

// The answers are sent by hand, so that a held message need not keep its payload.
var (
	answerAck        = []byte("+ACK")
	answerNak        = []byte("-NAK")
	answerInProgress = []byte("+WPI")
)

// acks has the reply subject of every held message, and alone answers the broker.
// An answer that is lost only causes a redelivery, so its error is dropped.
type acks struct {
	conn *nats.Conn

	mu     sync.Mutex
	held   map[messageKey]heldMessage
	newest messageKey
	// handedBack is the first sequence that was, or zero.
	handedBack uint64
}

// messageKey has the time, as a recreated stream uses its sequences again.
type messageKey struct {
	sequence uint64
	stored   int64
}

func keyOf(source sinks.Source) messageKey {
	return messageKey{source.Sequence, source.Time.UnixNano()}
}

type heldMessage struct {
	// reply is empty for a message whose stream is gone.
	reply string
	// heardOf is when the broker last heard of the message.
	heardOf time.Time
}

func newAcks(conn *nats.Conn) *acks {
	return &acks{conn: conn, held: map[messageKey]heldMessage{}}
}

// hold reports false for a redelivery of a message that is held already.
func (a *acks) hold(source sinks.Source, reply string, now time.Time) (isNew bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := keyOf(source)
	if key.stored > a.newest.stored {
		// A later message with no later sequence comes from a new stream.
		if key.sequence <= a.newest.sequence {
			a.disown(key.stored)
		}
		a.newest = key
	}
	before := len(a.held)
	a.held[key] = heldMessage{reply, now}
	return len(a.held) > before
}

func (a *acks) ack(source sinks.Source) {
	key := keyOf(source)
	a.mu.Lock()
	reply := a.held[key].reply
	delete(a.held, key)
	a.mu.Unlock()
	a.answer(reply, answerAck)
}

func (a *acks) answer(reply string, answer []byte) {
	if reply != "" {
		_ = a.conn.Publish(reply, answer)
	}
}

// keepAlive tells the broker of the messages that it has not heard of since then.
func (a *acks) keepAlive(since time.Time) {
	var replies []string
	now := time.Now()
	a.mu.Lock()
	for key, message := range a.held {
		if message.heardOf.Before(since) {
			a.held[key] = heldMessage{message.reply, now}
			replies = append(replies, message.reply)
		}
	}
	a.mu.Unlock()
	for _, reply := range replies {
		a.answer(reply, answerInProgress)
	}
}

// disownBefore keeps the messages of a deleted stream from acking those that have
// their sequences in a new one.
func (a *acks) disownBefore(created time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.disown(created.UnixNano())
}

func (a *acks) disown(before int64) {
	for key := range a.held {
		if key.stored < before {
			a.held[key] = heldMessage{}
		}
	}
}

// handBack gives all messages back to the broker, and says how many there were.
func (a *acks) handBack() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	count := len(a.held)
	a.handedBack = a.firstHeld()
	for _, message := range a.held {
		a.answer(message.reply, answerNak)
	}
	clear(a.held)
	if a.conn.IsConnected() {
		_ = a.conn.FlushTimeout(2 * time.Second)
	}
	return count
}

// oldest is the first sequence that is not finished, or zero.
func (a *acks) oldest() (sequence uint64, isHandedBack bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.handedBack, a.firstHeld()), a.handedBack > 0
}

// firstHeld needs the lock.
func (a *acks) firstHeld() (first uint64) {
	for key, message := range a.held {
		if message.reply != "" && (first == 0 || key.sequence < first) {
			first = key.sequence
		}
	}
	return first
}

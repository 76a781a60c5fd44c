package pipeline

import (
	"math"
	"sync"
	"time"
)

const (
	// maxHeld bounds the messages that are not yet acked.
	maxHeld = 1 << 15
	// maxInProcess bounds the messages that wait for a model in process, which
	// gains little from larger batches.
	maxInProcess = 1024
	// maxTrickle bounds the messages pulled in search of a row that works.
	maxTrickle, trickleStep = 1024, 16
	// lookAhead is the time that a pull may take without leaving the model idle.
	lookAhead  = 25 * time.Millisecond
	rateWindow = 50 * time.Millisecond
)

// window counts what the pipeline holds, and says how much more to pull. It
// wants few rows, since what one worker holds no other can score.
type window struct {
	// maxBytes bounds the payloads, and again what they decode to.
	maxBytes, batchRows int
	// freed wakes the puller, and shrunk the decoder.
	freed, shrunk chan struct{}

	mu sync.Mutex
	// A message is undecoded, then unwritten, and held until it is acked.
	undecoded, unwritten, held int
	payloadBytes, decodedBytes int
	openRows                   int
	rowsPerMessage             float64
	// trickle allows one pull in an outage, and trickling counts what it brings.
	trickle, trickling bool
	trickled           int

	answered      int
	measured      time.Time
	rowsPerSecond float64
}

func newWindow(maxBytes, batchRows int) *window {
	return &window{maxBytes: maxBytes, batchRows: batchRows, freed: make(chan struct{}, 1), shrunk: make(chan struct{}, 1)}
}

type demand struct {
	// messages bounds all that are held, and unwritten those that still have their payloads.
	rows, messages, unwritten int
	// paused is set in an outage.
	paused bool
}

// room is the number of messages worth pulling now.
func (w *window) room(d demand, now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if since := now.Sub(w.measured); since >= rateWindow {
		w.rowsPerSecond, w.answered, w.measured = float64(w.answered)/since.Seconds(), 0, now
	}
	free := min(d.messages-w.held, d.unwritten-w.unwritten)
	switch w.trickling = false; {
	case free <= 0 || w.payloadBytes > w.maxBytes-w.pullBytes():
		return 0
	case w.trickle && w.trickled < maxTrickle:
		w.trickle, w.trickling = false, true
		return min(free, trickleStep)
	case d.paused && w.openRows > 0:
		return 0
	case w.rowsPerMessage == 0:
		return max(0, 1-w.undecoded)
	}
	wanted := float64(d.rows) + w.rowsPerSecond*lookAhead.Seconds()
	lacking := wanted - float64(w.openRows) - float64(w.undecoded)*w.rowsPerMessage
	// Few large pulls cost less than many small ones.
	if lacking < min(float64(w.batchRows), wanted/2) || free < min(min(d.messages, d.unwritten)/4, int(lacking/w.rowsPerMessage)) {
		return 0
	}
	return min(free, int(math.Ceil(lacking/w.rowsPerMessage)))
}

// pullBytes bounds one pull.
func (w *window) pullBytes() int { return min(w.maxBytes/4, 16<<20) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *window) arrive(payloadBytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.undecoded, w.unwritten, w.held = w.undecoded+1, w.unwritten+1, w.held+1
	if w.payloadBytes += payloadBytes; w.trickling {
		w.trickled++
	}
}

// grow counts more bytes for a message, as part of its payload.
func (w *window) grow(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.payloadBytes += bytes
}

// decode reports whether there is room to decode another message.
func (w *window) decode(rows, bytes int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.rowsPerMessage == 0 {
		w.rowsPerMessage = float64(max(1, rows))
	}
	w.rowsPerMessage += (float64(max(1, rows)) - w.rowsPerMessage) / 8
	w.openRows, w.decodedBytes = w.openRows+rows, w.decodedBytes+bytes
	if w.undecoded--; w.undecoded == 0 {
		signal(w.freed)
	}
	return w.decodedBytes < w.maxBytes
}

func (w *window) canDecode() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.decodedBytes < w.maxBytes
}

// settle notes rows that need no more calls. It is negative for rows scored again.
func (w *window) settle(rows int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.openRows, w.answered, w.trickled = w.openRows-rows, w.answered+max(0, rows), 0
	signal(w.freed)
}

func (w *window) write(payloadBytes, decodedBytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.payloadBytes > w.maxBytes-w.pullBytes() {
		signal(w.freed)
	}
	if w.decodedBytes >= w.maxBytes {
		signal(w.shrunk)
	}
	w.unwritten, w.payloadBytes, w.decodedBytes = w.unwritten-1, w.payloadBytes-payloadBytes, w.decodedBytes-decodedBytes
}

func (w *window) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held--; w.held < 64 || w.held%64 == 0 {
		signal(w.freed)
	}
}

// admitTrickle lets a few more messages in, though no row has been settled.
func (w *window) admitTrickle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trickle = true
	signal(w.freed)
}

// stages counts the messages that are not yet written, and those that the sinks have.
func (w *window) stages() (scoring, storing int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unwritten, w.held - w.unwritten
}

func (w *window) bytes() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.payloadBytes + w.decodedBytes
}

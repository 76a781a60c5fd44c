// Package enginetest has a source and an output in memory, so that the engine and
// its stages can be tested with no server, and on fake time.
package enginetest

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/ipc"
)

// pullWait is how long a pull waits for its first message.
const pullWait = 500 * time.Millisecond

// Source has an IPC stream for each work. A work's Origin is its number, from 0.
type Source struct {
	// MaxWorks is its Limit.
	MaxWorks int
	// Pulled and Acked count works, and HandedBack is what was left at the end.
	Pulled, Acked, HandedBack atomic.Int64

	messages chan []byte

	mu  sync.Mutex
	all [][]byte
}

// NewSource returns a source that has these messages, and waits for more.
func NewSource(messages ...[]byte) *Source {
	s := &Source{MaxWorks: engine.MaxWorks, messages: make(chan []byte, engine.MaxWorks)}
	s.Add(messages...)
	return s
}

// Add queues messages.
func (s *Source) Add(messages ...[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, messages...)
	for _, message := range messages {
		s.messages <- message
	}
}

// End says that no more will be added.
func (s *Source) End() *Source {
	close(s.messages)
	return s
}

// Pull implements engine.Source.
func (s *Source) Pull(ctx context.Context, room engine.Room, deliver func(*engine.Work)) error {
	timeout := time.After(pullWait)
	for room.Works > 0 && room.Bytes > 0 {
		select {
		case message, ok := <-s.messages:
			if !ok {
				return io.EOF
			}
			room.Works--
			room.Bytes -= len(message)
			w := engine.NewWork()
			w.Origin = int(s.Pulled.Add(1)) - 1
			w.ID = uint64(w.Origin.(int))
			w.Payload = message
			w.Bytes = len(message)
			deliver(w)
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// Peek implements engine.Source.
func (s *Source) Peek(context.Context) *engine.Work {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.all[s.Pulled.Load():]
	if len(waiting) == 0 {
		return nil
	}
	w := engine.NewWork()
	w.Origin = -1
	w.Payload = waiting[len(waiting)-1-int(engine.PeekDistance(uint64(len(waiting))))]
	return w
}

// Decode implements engine.Source.
func (s *Source) Decode(w *engine.Work) error {
	parser := ipc.Parser{Limits: ipc.FileLimits}
	w.ReuseTable()
	_, err := parser.ParseInto(&w.Table, w.Payload)
	return err
}

// Limit implements engine.Source.
func (s *Source) Limit() int { return s.MaxWorks }

// Ack implements engine.Source.
func (s *Source) Ack(*engine.Work) { s.Acked.Add(1) }

// HandBack implements engine.Source.
func (s *Source) HandBack() { s.HandedBack.Store(s.Pulled.Load() - s.Acked.Load()) }

// Run implements engine.Source.
func (s *Source) Run(context.Context, func(error)) {}

// Stored is what became of a work: a Result as an IPC stream, or else an Err.
type Stored struct {
	Number  int
	Result  []byte
	Version string
	Err     error
}

// Output keeps what it is given. The zero value stores at once.
type Output struct {
	// OnFlush makes a work durable only at the next Flush.
	OnFlush bool
	// Err is its answer.
	Err error

	mu      sync.Mutex
	stored  []Stored
	waiting []func()
}

// Store implements engine.Output.
func (o *Output) Store(_ context.Context, w *engine.Work, done func(*engine.Work, error)) {
	stored := Stored{Number: w.Origin.(int), Version: w.Version, Err: w.Err}
	if w.Err == nil {
		stored.Result = ipc.Encode(&w.Result.Table)
	}
	w.Release()
	o.mu.Lock()
	o.stored = append(o.stored, stored)
	o.waiting = append(o.waiting, func() { done(w, o.Err) })
	o.mu.Unlock()
	if !o.OnFlush {
		o.Flush()
	}
}

// Flush implements engine.Output.
func (o *Output) Flush() {
	o.mu.Lock()
	waiting := o.waiting
	o.waiting = nil
	o.mu.Unlock()
	for _, answer := range waiting {
		answer()
	}
}

// Run implements engine.Output.
func (o *Output) Run(context.Context, func(error)) {}

// All is in the order of storing.
func (o *Output) All() []Stored {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.stored)
}

// Package fromfiles is a job's files as the source of the engine. Each chunk is one work.
package fromfiles

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// pipeWait is how long a peek waits for a pipe.
const pipeWait = 100 * time.Millisecond

// Config says what to read.
type Config struct {
	Sources []files.Source
	Options format.ReadOptions
	// Opened has the pipes that a survey has opened, by their names.
	Opened map[string]*File
	Cut    Cutter
	// MaxChunks bounds those that are read and not yet written.
	MaxChunks int
	// From is the first row to give. RowsLeft is nil unless there is a limit.
	From     stored.Place
	RowsLeft *int64
}

type source struct {
	reading   *reading
	maxChunks int

	// works is closed when the reading ends, which is after err is set.
	works chan *engine.Work
	err   error

	// mu is held by Pull and by Peek.
	mu sync.Mutex
	// undelivered is the first row that Pull has not given, and isOver says that there is none.
	undelivered stored.Place
	isOver      bool
	// peeker is nil if a pipe is read, or only the first rows. Peek then reads ahead, up to maxAheadBytes.
	peeker        *peeker
	ahead         []*engine.Work
	maxAheadBytes int
}

// New opens nothing.
func New(c Config) engine.Source {
	r := reading{sources: c.Sources, options: c.Options, opened: c.Opened, cut: c.Cut, resume: c.From}
	s := &source{
		reading:       &r,
		maxChunks:     c.MaxChunks,
		works:         make(chan *engine.Work, 1),
		undelivered:   c.From,
		maxAheadBytes: c.Options.Memory,
	}
	if c.RowsLeft == nil && !HasPipe(c.Sources) {
		s.peeker = &peeker{reading: r}
	}
	r.rowsLeft = c.RowsLeft
	return s
}

// Run reads ahead of Pull. It does not wait for the reading to end, as a read of
// a pipe cannot be interrupted.
func (s *source) Run(ctx context.Context, _ func(error)) {
	s.reading.yield = func(w *engine.Work) error {
		select {
		case s.works <- w:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		s.err = s.reading.readAll()
		if s.err == nil || errors.Is(s.err, errLimitReached) {
			s.err = io.EOF
		}
		close(s.works)
	}()
	<-ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peeker != nil {
		s.peeker.close()
	}
}

func (s *source) Pull(ctx context.Context, room engine.Room, deliver func(*engine.Work)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for room.Works > 0 && room.Bytes > 0 {
		if len(s.ahead) == 0 && !s.readAhead(ctx) {
			break
		}
		w := s.ahead[0]
		s.ahead = slices.Delete(s.ahead, 0, 1)
		s.undelivered = ChunkOf(w).End()
		room.Works--
		room.Bytes -= w.Bytes
		deliver(w)
	}
	if s.isOver && len(s.ahead) == 0 {
		return s.err
	}
	return nil
}

// readAhead reports false at the end of the input, or of ctx.
func (s *source) readAhead(ctx context.Context) bool {
	select {
	case w, ok := <-s.works:
		s.isOver = !ok
		if ok {
			s.ahead = append(s.ahead, w)
		}
		return ok
	case <-ctx.Done():
		return false
	}
}

func (s *source) Peek(ctx context.Context) *engine.Work {
	if !s.mu.TryLock() {
		// Pull is at work, and will deliver all that there is.
		return nil
	}
	defer s.mu.Unlock()
	if s.peeker == nil {
		return s.peekAtPipe(ctx)
	}
	if s.isOver || ctx.Err() != nil {
		return nil
	}
	return s.peeker.peek(ctx, s.undelivered)
}

// peekAtPipe doubles what is read ahead, and copies one of those works.
func (s *source) peekAtPipe(ctx context.Context) *engine.Work {
	ctx, cancel := context.WithTimeout(ctx, pipeWait)
	defer cancel()
	bytes := 0
	for _, w := range s.ahead {
		bytes += w.Bytes
	}
	for wanted := 2*len(s.ahead) + 1; len(s.ahead) < wanted && bytes < s.maxAheadBytes && s.readAhead(ctx); {
		bytes += s.ahead[len(s.ahead)-1].Bytes
	}
	if len(s.ahead) == 0 {
		return nil
	}
	return copyOf(s.ahead[len(s.ahead)-1-int(engine.PeekDistance(uint64(len(s.ahead))))])
}

func (s *source) Limit() int { return s.maxChunks }

func (s *source) Decode(w *engine.Work) error {
	if w.Payload != nil {
		parsed, err := ipc.ParseOwn(w.Payload)
		if err != nil {
			return err
		}
		w.Table = *parsed
	}
	return nil
}

// Ack and HandBack have nothing to do: the output's checkpoint says where to go on.
func (s *source) Ack(*engine.Work) {}

func (s *source) HandBack() {}

// Before reads again so many of the first rows, which an earlier run has given.
func (c Config) Before(rows int64) func(context.Context, func(*table.Table) error) error {
	return func(ctx context.Context, visit func(*table.Table) error) error {
		if rows == 0 {
			return nil
		}
		r := reading{sources: c.Sources, options: c.Options, cut: c.Cut, rowsLeft: &rows}
		r.options.Log = nil
		r.yield = func(w *engine.Work) error { return cmp.Or(ctx.Err(), visit(&w.Table)) }
		if err := r.readAll(); !errors.Is(err, errLimitReached) {
			return err
		}
		return nil
	}
}

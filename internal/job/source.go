package job

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/ipc"
)

// pipeWait is how long a peek waits for a pipe.
const pipeWait = 100 * time.Millisecond

// source is the job's files as an engine.Source. Each chunk is one work.
type source struct {
	reading   *reading
	features  featureColumns
	maxChunks int

	// works is closed when the reading ends, which is after err is set.
	works chan *engine.Work
	err   error

	// mu is held by Pull and by Peek.
	mu sync.Mutex
	// undelivered is the first row that Pull has not given, and isOver says that there is none.
	undelivered place
	isOver      bool
	// peeker is nil if a pipe is read, or only the first rows. Peek then reads ahead, up to maxAheadBytes.
	peeker        *peeker
	ahead         []*engine.Work
	maxAheadBytes int
}

func newSource(config Config, features featureColumns, done state, way scoring) *source {
	resume := done.Next
	s := &source{
		reading:       &reading{sources: config.Sources, options: config.Read, cut: way.cut, resume: resume},
		features:      features,
		maxChunks:     way.maxChunks,
		works:         make(chan *engine.Work, 1),
		undelivered:   resume,
		maxAheadBytes: config.Pipeline.Memory / 8,
	}
	if config.Limit > 0 {
		s.reading.rowsLeft = new(config.Limit - done.Summary.Rows)
	} else if !hasPipe(config.Sources) {
		s.peeker = &peeker{reading: *s.reading}
	}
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
		s.undelivered = chunkOf(w).end()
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
	chunkOf(w).nulls = s.features.countNulls(&w.Table)
	return nil
}

// Ack and HandBack have nothing to do: the output's checkpoint says where to go on.
func (s *source) Ack(*engine.Work) {}

func (s *source) HandBack() {}

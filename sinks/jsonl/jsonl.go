// Package jsonl writes results as JSON Lines. A result that is delivered again
// is written again; its _source columns tell the repeat.
package jsonl

import (
	"context"
	"io"
	"log/slog"

	lines "github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

// New returns a sink that counts a result as stored when out has taken it. Each
// write holds whole lines.
func New(out io.Writer, log *slog.Logger) sinks.Closer {
	return spool.New("jsonl", log).Start(&store{out: out})
}

type store struct {
	out  io.Writer
	text []byte
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, _ bool) {
	if len(entries) == 0 {
		return
	}
	s.text = s.text[:0]
	for _, e := range entries {
		for _, batch := range e.Batches {
			s.text = lines.AppendBatch(s.text, batch)
		}
	}
	// After a short write, a second try would join two halves of different lines.
	written := make(chan error, 1)
	go func(text []byte) {
		_, err := s.out.Write(text)
		written <- err
	}(s.text)
	select {
	case err := <-written:
		for _, e := range entries {
			e.Done(err)
		}
	case <-ctx.Done():
		// A reader that has stopped reading must not hold up the exit.
	}
}

func (s *store) Close() {}

package fromfiles

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// peeker reads the files a second time, ahead of the job and in growing strides.
type peeker struct {
	// reading has all but its start and its yield.
	reading reading
	next    func() (*engine.Work, bool)
	stop    func()
	// stride grows for as long as the job stays at the place in stuckAt.
	stride  int
	stuckAt stored.Place
	// last is the final chunk of the input, once a stride has passed it.
	last *engine.Work
}

// peek returns a chunk that starts at the place or after it, or nil.
func (p *peeker) peek(ctx context.Context, from stored.Place) *engine.Work {
	if p.last != nil && ChunkOf(p.last).start.IsBefore(from) {
		return nil
	}
	if p.last != nil && rand.IntN(2) == 0 {
		return copyOf(p.last)
	}
	if p.next == nil {
		p.next, p.stop = iter.Pull(p.readFrom(from))
		p.stride = 0
	}
	if from != p.stuckAt {
		p.stuckAt = from
		p.stride = 0
	}
	p.stride += 1 + rand.IntN(p.stride+1)

	var found *engine.Work
	for left := p.stride; left > 0 && ctx.Err() == nil; {
		w, ok := p.next()
		if !ok {
			p.close()
			break
		}
		if !ChunkOf(w).start.IsBefore(from) {
			found = w
			left--
		}
	}
	if found != nil && p.next == nil {
		p.last = found
	}
	if found == nil {
		return copyOf(p.last)
	}
	return copyOf(found)
}

var errEnough = errors.New("no more chunks are wanted")

// readFrom leaves it to the job's own reading to report an error.
func (p *peeker) readFrom(from stored.Place) iter.Seq[*engine.Work] {
	return func(yield func(*engine.Work) bool) {
		r := p.reading
		r.options.Log = nil
		r.resume = from
		r.yield = func(w *engine.Work) error {
			if !yield(w) {
				return errEnough
			}
			return nil
		}
		_ = r.readAll()
	}
}

func (p *peeker) close() {
	if p.next != nil {
		p.stop()
		p.next = nil
	}
}

// copyOf shares the buffers, which no one changes. It is nil for nil.
func copyOf(w *engine.Work) *engine.Work {
	if w == nil {
		return nil
	}
	copied := engine.NewWork()
	copied.Origin = new(*ChunkOf(w))
	copied.Payload = w.Payload
	copied.Table = table.Table{Schema: w.Table.Schema, Metadata: w.Table.Metadata}
	for _, batch := range w.Table.Batches {
		batch.Columns = slices.Clone(batch.Columns)
		copied.Table.Batches = append(copied.Table.Batches, batch)
	}
	return copied
}

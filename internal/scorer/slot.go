package scorer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/scorer/isolate"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/model"
)

// slot makes one call to the model at a time.
type slot struct {
	index      int
	dispatcher *dispatcher
	queue      *queue
	caller     *caller
	witnesses  *witnesses
	limiter    *limiter
	batchCap   *batchCap
	callMemory *callMemory
}

// serve makes calls until ctx ends. An error says that no call can succeed.
func (s *slot) serve(ctx context.Context) error {
	for s.limiter.await(ctx, s.index) {
		idleSince := time.Now()
		c := s.dispatcher.next(ctx)
		if c == nil {
			return nil
		}
		if err := s.make(ctx, c, time.Since(idleSince)); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// make holds the call's memory until its results are handed on, so that an output
// that is blocked stops the calls.
func (s *slot) make(ctx context.Context, c *call, idle time.Duration) error {
	release, err := s.callMemory.reserve(ctx, c.Rows)
	if err != nil {
		return err
	}
	defer release()

	s.caller.meters.noteCall(c)
	isFull := s.limiter.begin()
	began := time.Now()
	scores, outcome := s.call(ctx, c)
	s.limiter.end()
	if ctx.Err() != nil {
		return ctx.Err()
	}

	verdict, isCalm := s.dispatcher.report(c, outcome)
	if scores != nil && c.Kind == isolate.Score {
		s.queue.answer(c.Rows, scores)
	}
	for _, blame := range verdict.Blamed {
		s.queue.fail(blame.Row, "the model fails on this row: "+blame.Err.Error())
	}
	if verdict.TooLarge != nil {
		s.batchCap.lower(verdict.TooLarge)
	}

	isOverloaded := errors.Is(outcome.Err, model.ErrUnavailable) || outcome.Hung
	switch {
	case isOverloaded && c.IsFirst:
		s.limiter.giveWay()
	case isCalm:
		s.limiter.observe(isolate.CountRows(c.Rows), idle, time.Since(began))
	case isFull && !isOverloaded && !c.Alone:
		// A search for bad rows goes by calls, and is held up by other things than slots.
		s.limiter.observe(1, 0, time.Since(began))
	}
	return verdict.Stop
}

// call returns scores only with a success.
func (s *slot) call(ctx context.Context, c *call) (*arrowcodec.Scores, isolate.Outcome) {
	switch c.Kind {
	case isolate.Probe:
		scores, outcome := s.caller.call(ctx, c, s.witnesses.probe(c.MustBeNew, s.batchCap.get()))
		s.witnesses.noteProbe(outcome.Err != nil)
		return scores, outcome
	case isolate.Sample:
		row := s.witnesses.sample(ctx)
		if row == nil {
			return nil, isolate.Outcome{Err: isolate.ErrNoSample}
		}
		scores, outcome := s.caller.call(ctx, c, row.Tensors())
		if scores != nil {
			s.witnesses.keep(row, scores.Version)
		} else {
			// Its neighbours are likely to be as bad.
			s.witnesses.dropSamples()
		}
		return scores, outcome
	}

	room := batches.Get().(*arrowcodec.Batch)
	defer batches.Put(room)
	began := time.Now()
	scores, outcome := s.caller.call(ctx, c, gather(s.withCopies(c), room))
	if scores != nil {
		s.witnesses.keepIfDue(c.Rows[0], scores.Version)
		s.callMemory.noteReply(c.Rows, scores, time.Since(began))
	}
	return scores, outcome
}

func (s *slot) withCopies(c *call) []rows {
	count := 1 + c.Copies
	if count == 1 || count > s.witnesses.maxRows || count*c.Rows[0].RowBytes > s.witnesses.maxBytes {
		return c.Rows
	}
	return slices.Repeat(c.Rows, count)
}

// batches are shared by the slots, so that one that is idle holds no memory.
var batches = sync.Pool{New: func() any { return new(arrowcodec.Batch) }}

func gather(batch []rows, room *arrowcodec.Batch) []model.Tensor {
	if r := batch[0]; len(batch) == 1 {
		return tablecodec.Tensors(r.Source.message, r.From, r.To)
	}
	room.Reset()
	for _, r := range batch {
		room.Add(r.Source.message, r.From, r.To)
	}
	return room.Tensors()
}

package scorer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
	"github.com/volley-inference/volley/internal/stage/scorer/pace"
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
	pacer      *pace.Pacer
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
	a, paused := s.callInTurn(ctx, c)
	// More slots would only wait too.
	idle += paused
	began = began.Add(paused)
	s.limiter.end()
	if ctx.Err() != nil {
		return ctx.Err()
	}

	verdict, isCalm := s.dispatcher.report(c, a.Outcome)
	if a.scores != nil && c.Kind == isolate.Score {
		s.queue.answer(c.Rows, a.scores)
	}
	for _, blame := range verdict.Blamed {
		s.queue.fail(blame.Row, "the model fails on this row: "+blame.Err.Error())
	}
	if verdict.TooLarge != nil {
		s.batchCap.lower(verdict.TooLarge)
	}

	isOverloaded := errors.Is(a.Err, model.ErrUnavailable) || a.Hung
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

// maxWaits bounds how often one call is put off before it counts as failed. A server may
// ask to wait for a row that it will never take.
const maxWaits = 6

// callInTurn keeps within the rate, and makes the call again if the server asks to wait.
func (s *slot) callInTurn(ctx context.Context, c *call) (a answer, paused time.Duration) {
	for range maxWaits {
		turn, err := s.pacer.Await(ctx, bytesOf(c.Rows))
		if err != nil {
			return failedWith(err), paused
		}
		paused += turn.Waited
		a = s.call(ctx, c)
		if mustWait := s.pacer.Report(turn, a.usage, a.Err); !mustWait {
			return a, paused
		}
	}
	if isolate.CountRows(c.Rows) > 1 {
		// No wait helps a call that is larger than a whole quota.
		a.Err = fmt.Errorf("%w: it was put off %d times: %s", model.ErrTooLarge, maxWaits, a.Err.Error())
	}
	return a, paused
}

func bytesOf(batch []rows) (bytes int) {
	for _, r := range batch {
		bytes += r.Rows() * r.RowBytes
	}
	return bytes
}

func (s *slot) call(ctx context.Context, c *call) answer {
	switch c.Kind {
	case isolate.Probe:
		a := s.caller.call(ctx, c, s.witnesses.probe(c.MustBeNew, s.batchCap.get()))
		s.witnesses.noteProbe(a.Err != nil)
		// Where no probe can be new, bad rows at the end of the input would else wait for ever.
		a.Repeated = a.Repeated && s.witnesses.seen != nil
		return a
	case isolate.Sample:
		return s.callSample(ctx, c)
	}
	room := batches.Get().(*arrowcodec.Batch)
	defer batches.Put(room)
	began := time.Now()
	a := s.caller.call(ctx, c, gather(s.withCopies(c), room))
	if a.scores != nil {
		hasFailed := slices.ContainsFunc(a.failures, func(f model.Failure) bool { return f.Row == 0 })
		s.witnesses.keepIfDue(c.Rows[0], a.scores.Version, hasFailed)
		s.callMemory.noteReply(c.Rows, a.scores, time.Since(began))
	}
	return a
}

func (s *slot) callSample(ctx context.Context, c *call) answer {
	row := s.witnesses.sample(ctx)
	if row == nil {
		return failedWith(isolate.ErrNoSample)
	}
	a := s.caller.call(ctx, c, row.Tensors())
	if a.scores != nil {
		s.witnesses.keep(row, a.scores.Version)
	} else {
		// Its neighbours are likely to be as bad.
		s.witnesses.dropSamples()
	}
	return a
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
		return r.Source.message.Tensors(r.From, r.To)
	}
	room.Reset()
	for _, r := range batch {
		room.Add(r.Source.message, r.From, r.To)
	}
	return room.Tensors()
}

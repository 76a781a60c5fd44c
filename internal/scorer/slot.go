package scorer

import (
	"context"
	"errors"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/scorer/isolate"
	"github.com/volley-inference/volley/model"
)

// slot makes one call to the model at a time.
type slot struct {
	index    int
	queue    *queue
	caller   *caller
	isolator *isolator
	batchCap *batchCap

	tensors arrowcodec.Batch
	// alone is set while no other slot may call.
	alone bool
}

// serve scores batches until ctx ends. An error says that no call can succeed.
func (s *slot) serve(ctx context.Context) error {
	var batch []rows
	for s.caller.limiter.await(ctx, s.index) {
		idleSince := time.Now()
		var err error
		batch, err = s.queue.batcher.Next(ctx, batch[:0])
		if err == nil {
			err = s.scoreBatch(ctx, batch, time.Since(idleSince))
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		clear(batch)
	}
	return nil
}

// scoreBatch waits for a model that is away, and isolates a batch that fails.
func (s *slot) scoreBatch(ctx context.Context, batch []rows, idle time.Duration) error {
	s.caller.meters.noteBatch(batch)
	began := time.Now()
	for {
		outcome, err := s.score(ctx, batch, isolate.AnyReplica)
		switch {
		case err != nil:
			return err
		case outcome.Err == nil:
			s.caller.limiter.observe(isolate.CountRows(batch), idle, time.Since(began))
			return nil
		case isolate.IsSuspect(outcome.Err):
			return s.isolate(ctx, batch, outcome)
		}
	}
}

// score makes one call, and hands out the answers if it succeeds. The error is for
// when the slot has to stop.
func (s *slot) score(ctx context.Context, batch []rows, preferred int) (isolate.Outcome, error) {
	scores, outcome, err := s.call(ctx, request{tensors: s.gather(batch), rows: batch, replica: preferred})
	if scores != nil {
		s.isolator.keepProbe(batch, scores, outcome.Time)
		s.queue.answer(batch, scores)
	}
	return outcome, err
}

func (s *slot) gather(batch []rows) []model.Tensor {
	if r := batch[0]; len(batch) == 1 {
		return r.Source.message.Tensors(r.From, r.To)
	}
	s.tensors.Reset()
	for _, r := range batch {
		s.tensors.Add(r.Source.message, r.From, r.To)
	}
	return s.tensors.Tensors()
}

func (s *slot) call(ctx context.Context, r request) (*arrowcodec.Scores, isolate.Outcome, error) {
	r.alone = s.alone
	scores, outcome := s.caller.call(ctx, r)
	if ctx.Err() != nil {
		return nil, outcome, ctx.Err()
	}
	if errors.Is(outcome.Err, model.ErrMisconfigured) {
		return nil, outcome, outcome.Err
	}
	if outcome.Err == nil {
		s.isolator.noteSuccess()
	}
	return scores, outcome, nil
}

// isolate does what the isolation asks for, until no row of the batch is left.
func (s *slot) isolate(ctx context.Context, batch []rows, failure isolate.Outcome) error {
	defer s.endAlone()
	search := s.isolator.open(batch, failure)
	for {
		action, ok := s.isolator.next(search)
		if !ok {
			return nil
		}
		if !action.Alone {
			s.endAlone()
		} else if err := s.beginAlone(ctx); err != nil {
			return err
		}
		switch action.Verb {
		case isolate.Call, isolate.Probe:
			outcome, err := s.callFor(ctx, action)
			if err != nil {
				return err
			}
			s.isolator.report(search, outcome)
		case isolate.Blame:
			s.queue.fail(action.Rows[0], "the model fails on this row: "+action.Err.Error())
		case isolate.Requeue:
			s.queue.putBack(action.Rows)
		case isolate.Park:
			s.queue.putBack(action.Rows)
			s.isolator.impasses.Add(1)
		case isolate.Rest:
			s.caller.replicas.rest(action.Replica, action.Err)
		case isolate.LowerCap:
			s.batchCap.lower(action.Rows)
		}
	}
}

func (s *slot) callFor(ctx context.Context, action isolate.Action[*task]) (isolate.Outcome, error) {
	s.caller.meters.isolationCalls.Add(1)
	if action.Verb == isolate.Call {
		return s.score(ctx, action.Rows, action.Replica)
	}
	_, outcome, err := s.call(ctx, request{tensors: s.isolator.currentProbe().Tensors(), replica: action.Replica})
	return outcome, err
}

func (s *slot) beginAlone(ctx context.Context) error {
	if s.alone {
		return nil
	}
	err := s.caller.exclusive.lock(ctx)
	s.alone = err == nil
	return err
}

func (s *slot) endAlone() {
	if s.alone {
		s.caller.exclusive.unlock()
		s.alone = false
	}
}

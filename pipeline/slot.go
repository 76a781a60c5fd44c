package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

// slot makes one call to the model at a time.
type slot struct {
	*pipeline
	index   int
	tensors arrowcodec.Batch
	// alone is set while no other slot may call.
	alone bool
}

func (s *slot) serve() {
	var batch []rows
	for s.limiter.await(s.work, s.index) {
		var err error
		free := time.Now()
		if batch, err = s.batcher.Next(s.work, batch[:0]); err != nil {
			return
		}
		s.metrics.batchLeft(batch)
		began := time.Now()
		if failure := s.attempt(batch, nil); failure != nil {
			s.isolate(batch, failure, 0)
		} else {
			s.limiter.observe(countRows(batch), began.Sub(free), time.Since(began))
		}
		clear(batch)
	}
}

// failure is a failed call that its rows may have caused.
type failure struct {
	err     error
	replica *replica
}

// attempt answers the rows, and waits for the model if it is away. It also
// returns nil when the pipeline stops.
func (s *slot) attempt(batch []rows, preferred *replica) *failure {
	for {
		r, err := s.fleet.pick(s.work, preferred)
		if err != nil {
			return nil
		}
		switch err := s.score(r, batch); {
		case err == nil:
			return nil
		case isSuspect(err) && s.work.Err() == nil:
			return &failure{err, r}
		}
	}
}

func isSuspect(err error) bool {
	return !errors.Is(err, model.ErrUnavailable) && !errors.Is(err, model.ErrMisconfigured)
}

// score makes one call, and records the answers if it succeeds.
func (s *slot) score(r *replica, batch []rows) error {
	s.tensors.Reset()
	for _, part := range batch {
		s.tensors.Add(part.Source.message, part.From, part.To)
	}
	began := time.Now()
	ctx, span := s.tracer.infer(s.work, batch)
	scores, err := s.call(ctx, r, &s.tensors)
	if err != nil {
		markFailed(span, "failed_call")
	}
	if span.End(); err != nil {
		return err
	}
	s.judge.noteSuccess(batch[0], began)
	s.answer(batch, scores)
	return nil
}

func (s *slot) call(ctx context.Context, r *replica, tensors *arrowcodec.Batch) (*arrowcodec.Scores, error) {
	if !s.alone {
		s.judge.floor.RLock()
		defer s.judge.floor.RUnlock()
	}
	r.calls.Add(1)
	defer r.calls.Add(-1)
	began := time.Now()
	reply, err := s.infer(ctx, r, tensors.Tensors())
	s.metrics.timeModel(began)
	var scores *arrowcodec.Scores
	if err == nil {
		reply.Version = headerText(cmp.Or(reply.Version, s.spec.Version))
		scores, err = s.codec.Check(reply, tensors.Rows())
	}
	switch {
	case err == nil:
		s.fleet.succeed(r, scores.Version)
	case errors.Is(err, model.ErrMisconfigured):
		s.abort(err)
	case errors.Is(err, model.ErrUnavailable) && s.work.Err() == nil:
		s.metrics.retries.Add(1)
		s.limiter.giveWay()
		s.fleet.rest(r, err)
	case errors.Is(err, errTimeout):
		s.limiter.giveWay()
	}
	return scores, err
}

var errTimeout = errors.New("the model did not answer in time")

func (s *slot) infer(ctx context.Context, r *replica, inputs []model.Tensor) (reply model.Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the model panicked: %v", panicked)
		}
	}()
	if reply, err = r.Infer(ctx, inputs); err != nil && ctx.Err() != nil && isSuspect(err) {
		err = fmt.Errorf("%w (--timeout is %s)", errTimeout, s.Timeout)
	}
	return reply, err
}

// ceiling keeps batches below a size that the model refused, and lifts now and
// then, since the model may have been short of memory for a while only.
type ceiling struct {
	mu    sync.Mutex
	bytes int
	since time.Time
}

func (c *ceiling) lower(b *batcher.Batcher[*held], refused []rows) {
	bytes := 0
	for _, r := range refused {
		bytes += r.Rows() * r.RowBytes
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes = max(1, bytes/2); c.bytes == 0 || bytes < c.bytes {
		c.bytes, c.since = bytes, time.Now()
		b.SetMaxBytes(bytes)
	}
}

func (c *ceiling) relax(b *batcher.Batcher[*held]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes > 0 && c.bytes < 1<<30 && time.Since(c.since) > time.Minute {
		c.bytes, c.since = 2*c.bytes, time.Now()
		b.SetMaxBytes(c.bytes)
	}
}

package scorer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/scorer/isolate"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/model"
)

var errTimeout = errors.New("the model did not answer in time")

// caller makes single calls, and learns from each how the model is doing.
type caller struct {
	codec    *arrowcodec.Codec
	replicas *replicas
	limiter  *limiter
	meters   *meters
	tracer   *tracer
	// version stands for a reply that names none.
	version string
	timeout time.Duration

	exclusive exclusive
}

// request is one call to make.
type request struct {
	tensors []model.Tensor
	// rows are those in the tensors. A probe has none.
	rows []rows
	// replica is the one to prefer.
	replica int
	// alone says that the slot has locked caller.exclusive.
	alone bool
}

// call waits while all replicas rest. The scores are nil unless the outcome is a success.
func (c *caller) call(ctx context.Context, r request) (*arrowcodec.Scores, isolate.Outcome) {
	replica, err := c.replicas.pick(ctx, r.replica)
	if err != nil {
		return nil, isolate.Outcome{Err: err}
	}
	if !r.alone {
		if err := c.exclusive.share(ctx); err != nil {
			return nil, isolate.Outcome{Err: err}
		}
		defer c.exclusive.unshare()
	}

	traced, span := c.tracer.start(ctx, r.rows)
	defer span.End()
	scores, err := c.score(traced, replica, r.tensors)
	outcome := isolate.Outcome{Err: err, Replica: replica.index, Time: time.Now()}
	if err == nil {
		outcome.Version = scores.Version
		c.replicas.succeed(replica, scores.Version)
		return scores, outcome
	}

	metrics.MarkFailed(span, "failed_call")
	switch {
	case errors.Is(err, model.ErrUnavailable) && ctx.Err() == nil:
		c.meters.retries.Add(1)
		c.limiter.giveWay()
		c.replicas.rest(replica.index, err)
	case errors.Is(err, errTimeout):
		c.limiter.giveWay()
	}
	return nil, outcome
}

// score checks that the reply fits the call.
func (c *caller) score(ctx context.Context, r *replica, tensors []model.Tensor) (*arrowcodec.Scores, error) {
	r.calls.Add(1)
	defer r.calls.Add(-1)
	began := time.Now()
	reply, err := c.infer(ctx, r.model, tensors)
	c.meters.modelTime.Record(time.Since(began).Seconds())
	if err != nil {
		return nil, err
	}
	reply.Version = errtext.OneLine(cmp.Or(reply.Version, c.version))
	return c.codec.Check(reply, tensors[0].Shape[0])
}

// infer turns a panic into an error, and ends ctx at the timeout.
func (c *caller) infer(ctx context.Context, m model.Model, inputs []model.Tensor) (reply model.Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the model panicked: %v", panicked)
		}
	}()
	reply, err = m.Infer(ctx, inputs)
	if ctx.Err() != nil && isolate.IsSuspect(err) {
		err = fmt.Errorf("%w (%s is %s)", errTimeout, setting.Timeout, c.timeout)
	}
	return reply, err
}

package scorer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
	"github.com/volley-inference/volley/model"
)

var errTimeout = errors.New("the model did not answer in time")

// caller makes single calls.
type caller struct {
	codec    *arrowcodec.Codec
	replicas *replicas
	meters   *meters
	tracer   *tracer
	// seen is nil for a model that has no cache.
	seen *seenCalls
	// version stands for a reply that names none.
	version string
	timeout time.Duration

	log *slog.Logger
	// warnOfHang paces a warning that cannot wait for the isolation, which takes many timeouts.
	warnOfHang rate.Sometimes
}

// answer is how a call has ended.
type answer struct {
	isolate.Outcome
	// scores is set only with a success.
	scores *arrowcodec.Scores
	usage  model.Usage
	// failures are the rows that the model itself has given up on.
	failures []model.Failure
}

func (c *caller) call(ctx context.Context, what *call, inputs []model.Tensor) answer {
	ctx, span := c.tracer.start(ctx, what.Rows)
	defer span.End()
	a := c.score(ctx, c.replicas.all[what.Replica].model, inputs)
	a.Hung = errors.Is(a.Err, errTimeout)
	if a.Hung {
		c.warnOfHang.Do(func() { c.log.Warn("a call has timed out; its rows will be tried again", "error", a.Err) })
	}
	if errors.Is(a.Err, model.ErrUnavailable) {
		c.meters.retries.Add(1)
	}
	if a.Err != nil {
		metrics.MarkFailed(span, "failed_call")
		return a
	}
	c.replicas.noteVersion(a.scores.Version)
	c.meters.noteUsage(a.usage, what.Kind == isolate.Score)
	a.Repeated = c.seen != nil && c.seen.add(c.seen.hash(inputs))
	return a
}

// score checks that the reply fits the call.
func (c *caller) score(ctx context.Context, m model.Model, inputs []model.Tensor) answer {
	began := time.Now()
	reply, err := c.infer(ctx, m, inputs)
	c.meters.modelTime.Record(time.Since(began).Seconds())
	if err != nil {
		return failedWith(err)
	}
	reply.Version = errtext.OneLine(cmp.Or(reply.Version, c.version))
	scores, err := c.codec.Check(reply, inputs[0].Shape[0])
	if err != nil {
		return failedWith(outage.Mismatch{Err: err})
	}
	return answer{scores: scores, usage: reply.Usage, failures: reply.Failures}
}

func failedWith(err error) answer { return answer{Outcome: isolate.Outcome{Err: err}} }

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
	if ctx.Err() != nil && err != nil && !errors.Is(err, model.ErrUnavailable) {
		err = fmt.Errorf("%w (%s is %s)", errTimeout, setting.Timeout, c.timeout)
	}
	return reply, err
}

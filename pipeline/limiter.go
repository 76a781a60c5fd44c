package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/volley-inference/volley/model"
)

// limiter says how many slots may call the model.
type limiter struct{ most int }

func newLimiter(fixed int, spec model.Spec) *limiter {
	return &limiter{most: cmp.Or(fixed, spec.Concurrency, spec.MaxConcurrency, 4)}
}

func (l *limiter) slots() int { return l.most }

func (l *limiter) await(ctx context.Context, _ int) bool { return ctx.Err() == nil }

func (l *limiter) observe(int, time.Time) {}

func (l *limiter) giveWay() {}

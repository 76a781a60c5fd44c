package scorer

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/model"
)

// replicas is the addresses of a model. It paces the calls to those that fail.
type replicas struct {
	all    []*replica
	latest atomic.Pointer[string]

	mu sync.Mutex
	// turn rotates, so that replicas that are equally busy share the calls.
	turn int
}

type replica struct {
	index  int
	model  model.Model
	outage *outage.Log
	calls  atomic.Int32

	// replicas.mu guards these.
	backoff   backoff.BackOff
	restUntil time.Time
}

func newReplicas(m model.Model, version string, log *slog.Logger) *replicas {
	models := []model.Model{m}
	if replicated, ok := m.(model.Replicated); ok && len(replicated.Replicas()) > 0 {
		models = replicated.Replicas()
	}
	rs := &replicas{}
	rs.latest.Store(&version)
	for index, one := range models {
		rs.all = append(rs.all, &replica{
			index:   index,
			model:   one,
			outage:  outage.New(log, "the model is failing; holding the rows and retrying", "the model answers again"),
			backoff: outage.Backoff(),
		})
	}
	return rs
}

// pick returns the preferred replica, if it may be called, or else the least busy
// one that may. It waits while all are resting.
func (rs *replicas) pick(ctx context.Context, preferred int) (*replica, error) {
	for ctx.Err() == nil {
		best, wait := rs.choose(preferred, time.Now())
		if best != nil {
			return best, nil
		}
		outage.Sleep(ctx, wait)
	}
	return nil, ctx.Err()
}

func (rs *replicas) choose(preferred int, now time.Time) (best *replica, wait time.Duration) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.turn++
	wait = math.MaxInt64
	for i := range rs.all {
		r := rs.all[(rs.turn+i)%len(rs.all)]
		switch {
		case r.restUntil.After(now):
			wait = min(wait, r.restUntil.Sub(now))
		case r.index == preferred:
			return r, 0
		case best == nil || r.calls.Load() < best.calls.Load():
			best = r
		}
	}
	return best, wait
}

// rest notes a failure that no row can be blamed for.
func (rs *replicas) rest(index int, err error) {
	r := rs.all[index]
	r.outage.Fail(err)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if now := time.Now(); !r.restUntil.After(now) {
		r.restUntil = now.Add(r.backoff.NextBackOff())
	}
}

func (rs *replicas) succeed(r *replica, version string) {
	r.outage.Succeed()
	if rs.version() != version {
		rs.latest.Store(new(version))
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.backoff.Reset()
}

// version is that of the last reply.
func (rs *replicas) version() string { return *rs.latest.Load() }

// outage says for how long every replica has been failing, and why.
func (rs *replicas) outage() (shortest time.Duration, cause error) {
	for _, r := range rs.all {
		lasted, err := r.outage.Current()
		if err == nil {
			return 0, nil
		}
		if cause == nil || lasted < shortest {
			shortest = lasted
			cause = err
		}
	}
	return shortest, cause
}

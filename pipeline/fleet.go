package pipeline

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

// fleet is the addresses of a model. It paces the calls to those that fail.
type fleet struct {
	replicas []*replica
	latest   atomic.Pointer[string]

	mu   sync.Mutex
	turn int
}

type replica struct {
	model.Model
	outage *outage.Log
	calls  atomic.Int32

	// The fleet's lock guards these.
	backoff  backoff.BackOff
	resumeAt time.Time
}

func newFleet(m model.Model, version string, log *slog.Logger) *fleet {
	models := []model.Model{m}
	if replicated, ok := m.(model.Replicated); ok && len(replicated.Replicas()) > 0 {
		models = replicated.Replicas()
	}
	f := &fleet{}
	f.latest.Store(&version)
	for _, one := range models {
		f.replicas = append(f.replicas, &replica{
			Model: one, backoff: outage.Backoff(),
			outage: outage.New(log, "the model is failing; holding the rows and retrying", "the model answers again"),
		})
	}
	return f
}

// pick returns preferred, if it may be called, or else the least busy replica
// that may. It waits while all are resting.
func (f *fleet) pick(ctx context.Context, preferred *replica) (*replica, error) {
	for {
		best, wait := f.choose(preferred, time.Now())
		if best != nil {
			return best, ctx.Err()
		}
		if !sleep(ctx, wait) {
			return nil, ctx.Err()
		}
	}
}

func (f *fleet) choose(preferred *replica, now time.Time) (best *replica, wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wait, f.turn = math.MaxInt64, f.turn+1
	for i := range f.replicas {
		switch r := f.replicas[(f.turn+i)%len(f.replicas)]; {
		case r.resumeAt.After(now):
			wait = min(wait, r.resumeAt.Sub(now))
		case r == preferred:
			return r, 0
		case best == nil || r.calls.Load() < best.calls.Load():
			best = r
		}
	}
	return best, wait
}

// rest notes a failure that no row can be blamed for.
func (f *fleet) rest(r *replica, err error) {
	r.outage.Fail(err)
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); !r.resumeAt.After(now) {
		r.resumeAt = now.Add(r.backoff.NextBackOff())
	}
}

func (f *fleet) succeed(r *replica, version string) {
	r.outage.Succeed()
	if f.version() != version {
		f.latest.Store(&version)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	r.backoff.Reset()
}

// version is that of the last reply.
func (f *fleet) version() string { return *f.latest.Load() }

// outage says for how long every replica has been failing, and why.
func (f *fleet) outage() (shortest time.Duration, cause error) {
	for _, r := range f.replicas {
		lasted, err := r.outage.Current()
		if err == nil {
			return 0, nil
		}
		if cause == nil || lasted < shortest {
			shortest, cause = lasted, err
		}
	}
	return shortest, cause
}

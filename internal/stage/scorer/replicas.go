package scorer

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

// replicas is the addresses of a model, and how each is doing.
type replicas struct {
	all    []replica
	latest atomic.Pointer[string]
	// hasAnswered is set by the first sound reply.
	hasAnswered atomic.Bool
	mayGiveUp   bool
}

type replica struct {
	model  model.Model
	outage *outage.Log
}

func newReplicas(m model.Model, version string, log *slog.Logger) *replicas {
	models := []model.Model{m}
	if replicated, ok := m.(model.Replicated); ok && len(replicated.Replicas()) > 0 {
		models = replicated.Replicas()
	}
	rs := &replicas{}
	rs.latest.Store(&version)
	for _, one := range models {
		failing := outage.New(log, "the model is failing; holding the rows and retrying", "the model answers again")
		rs.all = append(rs.all, replica{model: one, outage: failing})
	}
	return rs
}

// noteProblem takes nil for a replica that works.
func (rs *replicas) noteProblem(index int, err error) {
	switch own := rs.all[index].outage; {
	case err == nil:
		own.Succeed()
	case rs.isHopeless(err):
		own.FailQuietly(err)
	default:
		own.Fail(err)
	}
}

// isHopeless holds for a fault that is no outage, and that ends a job. A stream waits on, since its first
// message may be the only bad one.
func (rs *replicas) isHopeless(err error) bool {
	_, isMismatch := errors.AsType[outage.Mismatch](err)
	isLasting := isMismatch || errors.Is(err, model.ErrMisconfigured) || errors.Is(err, model.ErrRaised)
	return rs.mayGiveUp && isLasting && !rs.hasAnswered.Load()
}

func (rs *replicas) noteVersion(version string) {
	rs.hasAnswered.Store(true)
	if rs.version() != version {
		rs.latest.Store(new(version))
	}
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

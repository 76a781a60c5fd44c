package isolate

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/volley-inference/volley/model"
)

const (
	// doubtAfter is the number of failures in a row at which a replica is checked.
	doubtAfter = 8
	firstRest  = 25 * time.Millisecond
	// maxRest is short, so that a recovery is noticed soon.
	maxRest = time.Second
	// stopAfter is how long every call must say that the model is misconfigured.
	stopAfter = time.Second
)

// replica is one address of the model.
type replica struct {
	index int
	// calls are in flight, and isChecking says that one of them is a check.
	calls      int
	isChecking bool

	lastSucceeded bool
	// lastFailure is the machine's tick, and streak counts the failures since a success.
	lastFailure, streak int
	// misconfigured counts the last failures of the streak that said so.
	misconfigured      int
	misconfiguredSince time.Time

	// isDown keeps all calls from it but checks, which wait until restUntil.
	isDown    bool
	rest      time.Duration
	restUntil time.Time
	// checks counts those that were paced, to vary them.
	checks int
	// probesAreUseless says that one has succeeded and settled nothing, with lastLeave.
	probesAreUseless bool
	lastLeave        leave
	problem          error
}

func (r *replica) noteSuccess() {
	r.lastSucceeded = true
	r.streak = 0
	r.misconfigured = 0
	r.isDown = false
}

// noteProgress is for a success that some rows gain from.
func (r *replica) noteProgress() {
	r.problem = nil
	r.rest = 0
	r.restUntil = time.Time{}
	r.checks = 0
	r.probesAreUseless = false
}

func (r *replica) noteFailure(err error, now time.Time, tick int) {
	if r.misconfigured == 0 {
		r.misconfiguredSince = now
	}
	r.misconfigured++
	if !errors.Is(err, model.ErrMisconfigured) {
		r.misconfigured = 0
	}
	r.lastSucceeded = false
	r.lastFailure = tick
	r.streak++
}

// pause doubles each time, with jitter. Failures that come together count as one.
func (r *replica) pause(now time.Time, random *rand.Rand) {
	if r.isResting(now) {
		return
	}
	r.rest = min(max(2*r.rest, firstRest), maxRest)
	r.restUntil = now.Add(r.rest/2 + time.Duration(random.Int64N(int64(r.rest))))
}

func (r *replica) isResting(now time.Time) bool { return r.restUntil.After(now) }

// isMisconfigured needs more failures than lead to a check, so a probe is among them.
func (r *replica) isMisconfigured(now time.Time) bool {
	return r.isDown && r.misconfigured > doubtAfter && now.Sub(r.misconfiguredSince) >= stopAfter
}

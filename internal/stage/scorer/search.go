package scorer

import (
	"math"
	"time"
)

const (
	// A measurement takes so long, and so many calls for each slot.
	measureFor, measureRounds = 200 * time.Millisecond, 4
	// More slots are worth having if the rate grows by this share of their growth. Where requests would
	// queue behind them at the server, they have to work nearly side by side.
	worthwhile, worthwhileWithRequests = 0.15, 0.7
	// Below this share of busy time, the slots are not what holds the rows up.
	saturated = 0.7
	// restFor is the measurements between trials, once both ways have failed. Requests feel each trial.
	restFor, restWithRequests = 8, 128
	// A step up adds this share of the limit, and a step down takes this one off. Smaller
	// steps would drown in the noise of a real server.
	stepUp, stepDown = 0.5, 0.25
)

// search climbs to the fewest calls in flight that give the most rows a second.
// It tries a step, takes another if it pays, and else tries the other way.
// It never ends, since servers change.
type search struct {
	limit, most int
	worthwhile  float64
	rest        int

	// base is what a trial is compared with. Its limit is 0 between trials.
	base, current measure
	// stride is the next step up. It is larger at the start, and smaller after an overload.
	stride        float64
	down          bool
	misses, pause int
	// settling counts the calls that still feel the limit before this one.
	settling int
	gaveWay  time.Time
}

// measure adds up the batches at one limit.
type measure struct {
	limit, calls, rows int
	busy, total        time.Duration
}

// rate goes by the slots' own time, so it does not matter how their calls fall
// at the ends of the measurement.
func (m measure) rate() float64 { return float64(m.limit*m.rows) / m.total.Seconds() }

func (m measure) latency() float64 { return m.busy.Seconds() / float64(m.calls) }

func newSearch(first, most int) *search {
	s := &search{most: most, stride: 1, worthwhile: worthwhile, rest: restFor}
	s.moveTo(first)
	return s
}

// favourRequests starts without the call that would only wait at the server.
func (s *search) favourRequests() {
	s.worthwhile = worthwhileWithRequests
	s.rest = restWithRequests
	s.moveTo(s.limit - 1)
}

func (s *search) moveTo(limit int) {
	limit = max(1, min(limit, s.most))
	s.settling = s.limit + limit
	s.limit = limit
	s.current = measure{limit: limit}
}

func (s *search) observe(rows int, waited, busy time.Duration) {
	if s.settling > 0 {
		s.settling--
		return
	}
	m := &s.current
	m.calls = m.calls + 1
	m.rows = m.rows + rows
	m.busy = m.busy + busy
	m.total = m.total + waited + busy
	enough := measureFor * time.Duration(m.limit)
	if s.stride > stepUp {
		// The large steps of the start show sooner.
		enough /= 2
	}
	if m.calls >= max(8, measureRounds*m.limit) && m.total >= enough {
		s.conclude(*m)
	}
}

func (s *search) conclude(m measure) {
	base := s.base
	s.base = measure{}
	s.current = measure{limit: s.limit}
	if base.limit > 0 && m.limit > base.limit && s.stride < stepUp {
		s.stride = min(2*s.stride, stepUp)
	}
	switch {
	case base.limit > 0 && !m.beats(base, s.worthwhile):
		s.miss()
		s.moveTo(base.limit)
		return
	case base.limit > 0:
		s.misses = 0
	case s.pause > 0:
		s.pause--
		return
	}
	if m.busy.Seconds() >= saturated*m.total.Seconds() {
		s.try(m)
	}
}

func (s *search) try(base measure) {
	share := func(of float64) int { return max(1, int(math.Round(of*float64(s.limit)))) }
	next := min(s.limit+share(s.stride), s.most)
	if s.down {
		next = max(s.limit-share(stepDown), 1)
	}
	if next == s.limit {
		s.miss()
		return
	}
	s.base = base
	s.moveTo(next)
}

func (s *search) miss() {
	s.down = !s.down
	s.stride = min(s.stride, stepUp)
	s.misses++
	if s.misses%2 == 0 {
		s.pause = s.rest
	}
}

func (m measure) beats(base measure, worthwhile float64) bool {
	step := float64(m.limit)/float64(base.limit) - 1
	// Calls that only queued at the server take their share of its latency with them.
	return m.rate() >= (1+worthwhile*step)*base.rate() && (step > 0 || m.latency() <= (1+step/2)*base.latency())
}

// giveWay counts the failures that come together as one.
func (s *search) giveWay(now time.Time) {
	if now.Sub(s.gaveWay) < measureFor {
		return
	}
	limit := s.limit * 3 / 4
	if s.base.limit > 0 && s.base.limit < s.limit {
		// The trial was too much.
		limit = s.base.limit
	}
	s.base = measure{}
	s.gaveWay = now
	s.down = false
	s.misses = 0
	s.pause = restFor
	s.stride = max(s.stride/4, 1/float64(s.most))
	s.moveTo(limit)
}

package pipeline

import "time"

const (
	// A measurement takes so long, and so many calls for each slot.
	measureFor, measureRounds = 100 * time.Millisecond, 4
	// More slots must give this much more, and fewer may give this much less.
	worthwhileGain, tolerableLoss = 0.04, 0.02
	// Below this share of busy time, the slots are not what holds the rows up.
	saturated = 0.7
	// restFor is the measurements between trials, once both ways have failed.
	restFor = 6
)

// search climbs to the fewest calls in flight that give the most rows a second.
// It tries a step, keeps and doubles it if it pays, and else tries the other way.
// It never ends, since servers change.
type search struct {
	limit, most int

	// base is what a trial is compared with. Its limit is 0 between trials.
	base          measure
	current       measure
	step          int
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
	s := &search{most: most, step: first}
	s.moveTo(first)
	return s
}

func (s *search) moveTo(limit int) {
	limit = max(1, min(limit, s.most))
	s.settling, s.limit, s.current = s.limit+limit, limit, measure{limit: limit}
}

func (s *search) observe(rows int, waited, busy time.Duration) {
	if s.settling > 0 {
		s.settling--
		return
	}
	m := &s.current
	m.calls, m.rows, m.busy, m.total = m.calls+1, m.rows+rows, m.busy+busy, m.total+waited+busy
	if m.calls >= max(8, measureRounds*m.limit) && m.total >= measureFor*time.Duration(m.limit) {
		s.conclude(*m)
	}
}

func (s *search) conclude(m measure) {
	base := s.base
	s.base, s.current = measure{}, measure{limit: s.limit}
	switch {
	case base.limit > 0 && !m.beats(base):
		s.miss(base.limit)
		s.moveTo(base.limit)
		return
	case base.limit > 0:
		s.step, s.misses = 2*s.step, 0
	case s.pause > 0:
		s.pause--
		return
	}
	if m.busy.Seconds() >= saturated*m.total.Seconds() {
		s.try(m)
	}
}

func (s *search) try(base measure) {
	next := min(s.limit+min(s.step, s.limit), s.most)
	if s.down {
		next = s.limit - min(s.step, s.limit/2)
	}
	if next == s.limit {
		s.miss(s.limit)
		return
	}
	s.base = base
	s.moveTo(next)
}

func (s *search) miss(limit int) {
	s.down, s.step = !s.down, (limit+15)/16
	if s.misses++; s.misses%2 == 0 {
		s.pause = restFor
	}
}

func (m measure) beats(base measure) bool {
	if m.limit > base.limit {
		return m.rate() >= (1+worthwhileGain)*base.rate()
	}
	// Calls that only queued at the server take their share of its latency with them.
	fewer := 1 - float64(m.limit)/float64(base.limit)
	return m.rate() >= (1-tolerableLoss)*base.rate() && m.latency() <= (1-fewer/2)*base.latency()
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
	s.base, s.gaveWay, s.down, s.step, s.misses, s.pause = measure{}, now, true, 1, 0, restFor/2
	s.moveTo(limit)
}

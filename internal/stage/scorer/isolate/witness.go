package isolate

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxMisses is how many unseen rows are tried without a pause.
	maxMisses = 16
	// sampleAgain is when the input is looked at again after it had no row.
	sampleAgain = time.Second

	// quietAfter is the time without a batch after which none is expected.
	quietAfter = time.Second
	// Probes stand in for witnesses for only so many rows, unless these have waited.
	fewRows = 16
	// shortWait holds when no new row comes, and longWait when all that come fail.
	shortWait = 30 * time.Second
	longWait  = 10 * time.Minute
)

// witnesses is what there is to compare a suspect with.
type witnesses struct {
	// hasProbe says that some call has succeeded.
	hasProbe bool
	// noSample says that the input had no further row at sampled.
	noSample  bool
	sampled   time.Time
	lastBatch time.Time

	// These go back to the last witness. waitingSince is the first failure after it.
	waitingSince time.Time
	// misses counts the failed checks of unseen rows.
	misses int
	// blamedOnProbes counts the rows that were blamed with no witness at all.
	blamedOnProbes int
}

func (w *witnesses) noteWitness() {
	w.waitingSince = time.Time{}
	w.misses = 0
	w.blamedOnProbes = 0
}

func (w *witnesses) maySample(now time.Time) bool {
	return !w.noSample || now.Sub(w.sampled) >= sampleAgain
}

// leave says for which rows a success may end a round.
type leave struct{ witnessed, unwitnessed bool }

func (l leave) covers(e *evidence) bool { return l.unwitnessed || l.witnessed && e.hasWitness() }

// leaveForProbe weighs a success that a cache may have given. Only a cache of single
// rows can answer a new combination, but any cache a repeated call.
func (m *Machine[T]) leaveForProbe(repeated bool) leave {
	w := &m.witnesses
	isUnsplit := func(s *suspect[T]) bool { return !s.isSingle() }
	hasUnseen := !w.noSample || m.state.RowsWait || m.untried != nil || slices.ContainsFunc(m.suspects, isUnsplit)
	hasWaited := m.hasWaited(w.waitingSince, longWait) ||
		!hasUnseen && m.hasWaited(w.waitingSince, shortWait) && m.hasWaited(w.lastBatch, shortWait)
	if hasUnseen && !hasWaited {
		return leave{}
	}

	// The more rows fail with no witness among them, the more it looks like an outage.
	rows := w.blamedOnProbes
	for _, s := range m.suspects {
		if !s.hasWitness() {
			rows++
		}
	}
	switch {
	case m.expectsRows() && !hasWaited:
		return leave{witnessed: true}
	case !repeated && hasWaited:
		return leave{witnessed: true, unwitnessed: true}
	case !repeated || hasWaited:
		return leave{witnessed: true, unwitnessed: rows <= fewRows}
	}
	return leave{witnessed: true, unwitnessed: rows <= 1}
}

// expectsRows holds in a stream that flows, whose next rows are better witnesses than a probe.
func (m *Machine[T]) expectsRows() bool {
	return !m.state.IsDraining && m.state.Time.Before(m.witnesses.lastBatch.Add(quietAfter))
}

func (m *Machine[T]) hasWaited(since time.Time, wait time.Duration) bool {
	return m.state.Time.Sub(since) >= min(wait, cmp.Or(m.config.MaxWait, wait))
}

// endRounds lets a success count against the suspects that failed before it began,
// and returns them.
func (m *Machine[T]) endRounds(call *Call[T], isWitness, repeated bool) (ended []*suspect[T]) {
	allowed := leave{witnessed: true, unwitnessed: true}
	if !isWitness {
		allowed = m.leaveForProbe(repeated)
	}
	for _, s := range m.suspects {
		if !s.isBusy && s.isOpenOn(call.Replica, call.began) && allowed.covers(&s.evidence) {
			s.endRound(call.Replica, call.began, !isWitness)
			ended = append(ended, s)
		}
	}
	return ended
}

// blame takes out those of the suspects against which there is enough.
func (m *Machine[T]) blame(suspects []*suspect[T]) (blamed []Blame[T]) {
	for _, s := range suspects {
		if !s.isSingle() || !s.isEnough(&m.history) {
			continue
		}
		if !s.hasWitness() {
			m.witnesses.blamedOnProbes++
		}
		blamed = append(blamed, Blame[T]{Row: s.rows[0], Err: s.rounds[len(s.rounds)-1].err})
		s.setRows(nil)
	}
	m.dropSettled()
	return blamed
}

func (m *Machine[T]) dropSettled() {
	m.suspects = slices.DeleteFunc(m.suspects, func(s *suspect[T]) bool { return s.count == 0 })
}

package isolate

import (
	"slices"
	"time"
)

// checkDoubtfulReplica asks one that is down, or has failed often, whether it works.
func (m *Machine[T]) checkDoubtfulReplica() *Call[T] {
	for _, r := range m.replicas {
		switch {
		case r.isChecking:
		case r.isDown && !r.isResting(m.state.Time):
			if call := m.pacedCheck(r); call != nil {
				return call
			}
		case !r.isDown && r.streak >= doubtAfter && m.witnesses.hasProbe:
			return check[T](Probe, r)
		}
	}
	return nil
}

// seekWitness is for when there is no other work, and so no success to come by itself.
func (m *Machine[T]) seekWitness() *Call[T] {
	if m.state.RowsWait && m.untried == nil {
		return nil
	}
	for _, r := range m.replicas {
		if r.isDown || r.calls > 0 {
			continue
		}
		if call := m.seekWitnessOn(r); call != nil {
			return call
		}
	}
	return nil
}

func (m *Machine[T]) seekWitnessOn(r *replica) *Call[T] {
	w := &m.witnesses
	if loner, _ := m.readySuspects(); loner != nil && m.suspectCalls == 0 {
		// It waits for any success, to be called right after.
		return check[T](Probe, r)
	}
	if !m.isAwaited(r) {
		return nil
	}
	needsUnseen := m.config.MayCache || !w.hasProbe
	if needsUnseen && w.misses < maxMisses {
		if call := m.callUnseen(r); call != nil {
			return call
		}
	}
	if w.hasProbe && m.config.MayCache && m.expectsRows() && !m.isAwaitedByWitnessed(r) {
		return nil
	}
	// Once the rows have waited long enough, a probe counts where the last one did not.
	if w.hasProbe && (!r.probesAreUseless || m.leaveForProbe(false) != r.lastLeave) {
		return m.probeAsWitness(r)
	}
	if r.isResting(m.state.Time) {
		return nil
	}
	return m.pacedCheck(r)
}

func (m *Machine[T]) isAwaited(r *replica) bool {
	return slices.ContainsFunc(m.suspects, func(s *suspect[T]) bool {
		return s.awaitsWitness() && s.isOpenOn(r.index, m.tick+1)
	})
}

func (m *Machine[T]) isAwaitedByWitnessed(r *replica) bool {
	return slices.ContainsFunc(m.suspects, func(s *suspect[T]) bool {
		return s.awaitsWitness() && s.isOpenOn(r.index, m.tick+1) && s.hasWitness()
	})
}

func check[T any](kind Kind, r *replica) *Call[T] {
	return &Call[T]{Kind: kind, Replica: r.index, isCheck: true}
}

// probeAsWitness spends a new combination only where it would count.
func (m *Machine[T]) probeAsWitness(r *replica) *Call[T] {
	call := check[T](Probe, r)
	call.MustBeNew = m.config.MayCache && m.leaveForProbe(false).witnessed
	return call
}

// callUnseen returns a call of rows that have not failed by themselves, or nil.
func (m *Machine[T]) callUnseen(r *replica) *Call[T] {
	if call := m.callUntried(r); call != nil {
		return call
	}
	isGroup := func(s *suspect[T]) bool { return !s.isSingle() }
	if call := m.scout(r, isGroup); call != nil && m.witnesses.misses%2 == 0 {
		return call
	}
	if call := m.sample(r); call != nil {
		return call
	}
	return m.scout(r, isGroup)
}

// pacedCheck tries each kind of call in turn, as any one kind may fail for a reason
// of its own: a probe may be stale, and all rows at hand may be bad.
func (m *Machine[T]) pacedCheck(r *replica) *Call[T] {
	if m.witnesses.hasProbe && r.isDown && m.leastBusy(false) != nil {
		// Other replicas take the rows, and keep the probe fresh.
		return check[T](Probe, r)
	}
	if len(m.suspects) == 0 && m.untried == nil && !m.witnesses.hasProbe {
		return nil
	}
	if call := m.callUntried(r); call != nil && len(m.suspects) < maxSuspects {
		return call
	}
	if r.checks > 3 {
		// A fixed order could stay in step with a model that fails in a pattern.
		r.checks += m.config.Random.IntN(3)
	}
	for range 3 {
		r.checks++
		if call := m.checkOfTurn(r); call != nil {
			return call
		}
	}
	return nil
}

func (m *Machine[T]) checkOfTurn(r *replica) *Call[T] {
	switch {
	case r.checks%3 == 1:
		return m.scout(r, func(*suspect[T]) bool { return true })
	case r.checks%3 == 2 && m.witnesses.hasProbe:
		return m.probeAsWitness(r)
	case r.checks%3 == 2:
		return nil
	case m.untried != nil:
		return m.callUntried(r)
	}
	return m.sample(r)
}

func (m *Machine[T]) callUntried(r *replica) *Call[T] {
	if m.untried == nil {
		return nil
	}
	return &Call[T]{Rows: m.untried, Replica: r.index, IsFirst: true, isCheck: true}
}

func (m *Machine[T]) sample(r *replica) *Call[T] {
	if !m.witnesses.maySample(m.state.Time) {
		return nil
	}
	return check[T](Sample, r)
}

// scout calls one row, chosen by chance among the suspects that are accepted.
func (m *Machine[T]) scout(r *replica, accept func(*suspect[T]) bool) *Call[T] {
	var idle []*suspect[T]
	for _, s := range m.suspects {
		if !s.isBusy && accept(s) {
			idle = append(idle, s)
		}
	}
	if len(idle) == 0 || m.isAlone {
		return nil
	}
	s := idle[m.config.Random.IntN(len(idle))]
	rows := slices.Concat(s.rows, s.otherHalf)
	at := m.config.Random.IntN(CountRows(rows))
	_, rest := splitAt(rows, at)
	row, _ := splitAt(rest, 1)
	return &Call[T]{Rows: row, Replica: r.index, suspect: s, isScout: true, scoutAt: at, isCheck: true}
}

// endOfWait is when a rest ends or the stream counts as quiet, or else zero.
func (m *Machine[T]) endOfWait() (soonest time.Time) {
	if len(m.suspects) > 0 && m.expectsRows() {
		soonest = m.witnesses.lastBatch.Add(quietAfter)
	}
	for _, r := range m.replicas {
		if r.isResting(m.state.Time) && (soonest.IsZero() || r.restUntil.Before(soonest)) {
			soonest = r.restUntil
		}
	}
	return soonest
}

package isolate

// nextWork returns a call that gets some rows nearer to their fate, or nil.
func (m *Machine[T]) nextWork() *Call[T] {
	r := m.leastBusy(false)
	if r == nil {
		return nil
	}
	if m.untried != nil && !m.holdsBatches && len(m.suspects) < maxSuspects {
		return &Call[T]{Rows: m.untried, Replica: r.index, IsFirst: true}
	}
	if m.isAlone {
		return nil
	}

	loner, other := m.readySuspects()
	// Until the model is known to be steady, a failure only counts right after a success.
	if alive := m.leastBusy(!m.history.isSteady()); loner != nil && alive != nil {
		// A batch that fails beside it would spoil the try.
		if m.suspectCalls > 0 || m.batchesFail > 0 && alive.calls > 0 {
			return nil
		}
		return m.callOf(loner, alive, true)
	}
	if other == nil {
		return nil
	}
	return m.callOf(other, r, false)
}

func (m *Machine[T]) callOf(s *suspect[T], r *replica, alone bool) *Call[T] {
	call := &Call[T]{Rows: s.nextRows(), Replica: r.index, Alone: alone, suspect: s}
	if m.config.MayCache && s.isSingle() && s.ownFailures >= 2 {
		call.Copies = (s.ownFailures - 1) % 3
	}
	return call
}

// readySuspects finds the oldest that has to be called alone, and the oldest that need not.
func (m *Machine[T]) readySuspects() (loner, other *suspect[T]) {
	maySplit := m.Singles() < maxSuspects
	// One slot is kept from calls that may hang.
	mayHang := m.suspectCalls < max(1, m.state.Slots-1)
	for _, s := range m.suspects {
		switch {
		case s.isBusy, s.hung && !mayHang, !s.isSingle() && !maySplit:
		case s.awaitsWitness() && !m.isStranded(s):
		case m.mustGoAlone(s):
			loner = firstOf(loner, s)
		default:
			other = firstOf(other, s)
		}
	}
	return loner, other
}

func firstOf[T any](first, second *T) *T {
	if first != nil {
		return first
	}
	return second
}

// Singles counts the rows that are suspected by themselves. They should not keep
// new rows out, as those are their witnesses.
func (m *Machine[T]) Singles() (count int) {
	for _, s := range m.suspects {
		if s.isSingle() {
			count++
		}
	}
	return count
}

// mustGoAlone leaves a row's first tries to run beside others, as they clear most good rows.
func (m *Machine[T]) mustGoAlone(s *suspect[T]) bool {
	if !s.isSingle() || s.retriesNow || s.ownFailures < 2 || !m.witnesses.hasProbe {
		return false
	}
	return !s.failedAlone || !m.history.isSteady()
}

// isStranded holds for a row that waits only on replicas that are down.
func (m *Machine[T]) isStranded(s *suspect[T]) bool {
	for _, f := range s.open {
		if !m.replicas[f.replica].isDown {
			return false
		}
	}
	return true
}

// leastBusy chooses among the replicas that are up, and returns nil if there is none.
func (m *Machine[T]) leastBusy(mustHaveSucceeded bool) (best *replica) {
	for i := range m.replicas {
		r := m.replicas[(m.turn+i)%len(m.replicas)]
		if r.isDown || mustHaveSucceeded && !r.lastSucceeded {
			continue
		}
		if best == nil || r.calls < best.calls {
			best = r
		}
	}
	return best
}

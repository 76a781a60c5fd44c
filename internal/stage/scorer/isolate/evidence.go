package isolate

import "slices"

// failure is one failed call of a suspect.
type failure struct {
	err     error
	replica int
	// ended is the machine's tick.
	ended int
	hung  bool
	// isOwn says that the call had only the one row.
	isOwn bool
	// afterSuccess says that the replica's last call had succeeded, so it was alive.
	afterSuccess bool
	// isShared says that a call beside it failed too. A server may merge calls, and
	// then fails all for one's fault.
	isShared bool
	// byProbe says that no witness ended its round, but a probe.
	byProbe bool
}

// isStrong holds if nothing but chance can have failed a good row so.
func (f *failure) isStrong() bool { return f.afterSuccess && !f.isShared }

// evidence is what speaks against a suspect.
type evidence struct {
	// open are the failures since the last witness. One of them will count.
	open   []*failure
	rounds []*failure
	// failedAlone says that the one row has failed while no other call did.
	failedAlone bool
}

// isOpenOn reports whether a call that began at the tick can end the round.
func (e *evidence) isOpenOn(replica, tick int) bool {
	return slices.ContainsFunc(e.open, func(f *failure) bool { return f.replica == replica && f.ended < tick })
}

// endRound counts the best of the open failures that came before a witness.
func (e *evidence) endRound(replica, tick int, byProbe bool) {
	var best *failure
	for _, f := range e.open {
		if f.replica != replica || f.ended > tick {
			continue
		}
		if best == nil || !best.isStrong() {
			best = f
		}
		e.failedAlone = e.failedAlone || f.isOwn && !f.isShared
	}
	if !byProbe {
		// This witness may be the end of an outage, which the probes did not show.
		e.rounds = slices.DeleteFunc(e.rounds, func(f *failure) bool { return f.byProbe })
	}
	best.byProbe = byProbe
	e.rounds = append(e.rounds, best)
	e.open = nil
}

// hasWitness holds if one outage cannot explain all failures.
func (e *evidence) hasWitness() bool {
	return slices.ContainsFunc(e.rounds, func(f *failure) bool { return !f.byProbe })
}

func (e *evidence) isEnough(h *history) bool {
	counted, own := 0, 0
	for _, f := range e.rounds {
		if f.isStrong() || h.isSteady() {
			counted++
		}
		if f.isOwn {
			own++
		}
	}
	return e.failedAlone && own >= 2 && counted >= h.roundsNeeded()
}

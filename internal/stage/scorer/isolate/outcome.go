package isolate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

// coldBurst is how many rows are tried between pauses while none has ever succeeded.
const coldBurst = 8

// soundBatches is how many must succeed before the next is expected to.
const soundBatches = 8

func (m *Machine[T]) noteSuccess(call *Call[T], outcome Outcome) (verdict Verdict[T]) {
	r := m.replicas[call.Replica]
	isShared := r.lastFailure > call.began
	// With one slot there are no calls side by side, to harm each other.
	isUnharmed := isShared || m.state.Slots == 1
	m.history.noteSuccess(call.afterSuccess && !isShared, isUnharmed)
	m.witnesses.hasProbe = true
	r.noteSuccess()
	if call.IsFirst {
		m.batchesFail = max(0, m.batchesFail-1)
	}
	if call.suspect != nil {
		verdict.TooLarge = m.clearRows(call)
	}

	isWitness := !m.config.MayCache || call.Kind != Probe && !outcome.Repeated
	ended := m.endRounds(call, isWitness, outcome.Repeated)
	if isWitness {
		m.witnesses.noteWitness()
	}
	if isWitness || len(ended) > 0 || call.Kind == Score || !m.isAwaited(r) {
		r.noteProgress()
	} else {
		m.noteUselessSuccess(call, r)
	}
	verdict.Blamed = m.blame(ended)
	return verdict
}

// clearRows takes the answered rows from their suspect. It returns rows that have
// proved too large for one call.
func (m *Machine[T]) clearRows(call *Call[T]) (tooLarge []batcher.Range[T]) {
	s := call.suspect
	against := s.evidence
	if call.isScout {
		s.removeRow(call.scoutAt)
	} else {
		s.succeed()
	}
	if s.count > 0 {
		return nil
	}
	m.dropSettled()
	if s.tooLarge == nil {
		m.history.noteFlukes(against)
	}
	return s.tooLarge
}

func (m *Machine[T]) noteUselessSuccess(call *Call[T], r *replica) {
	if call.Kind == Sample {
		m.witnesses.misses++
		return
	}
	// A probe that is made for another reason says nothing until samples have been tried.
	if m.witnesses.noSample || m.witnesses.misses >= maxMisses {
		r.probesAreUseless = true
	}
	if r.probesAreUseless {
		r.lastLeave = m.leaveForProbe(false)
		r.pause(m.state.Time, m.config.Random)
	}
}

func (m *Machine[T]) noteFailure(call *Call[T], outcome Outcome) Verdict[T] {
	r := m.replicas[call.Replica]
	if len(m.suspects) == 0 {
		m.history.forgetIfCalm(m.state.Time)
	}
	m.history.lastFailure = m.state.Time
	if m.witnesses.waitingSince.IsZero() {
		m.witnesses.waitingSince = m.state.Time
	}

	f := &failure{
		err:          outcome.Err,
		replica:      r.index,
		ended:        m.tick,
		hung:         outcome.Hung,
		afterSuccess: call.afterSuccess,
		isShared:     r.lastFailure > call.began,
	}
	m.markShared(call)
	r.noteFailure(outcome.Err, m.state.Time, m.tick)

	s := call.suspect
	if call.IsFirst {
		m.batchesFail = soundBatches
		s = newSuspect(call.Rows)
		m.suspects = append(m.suspects, s)
	}
	isAway := errors.Is(outcome.Err, model.ErrUnavailable)
	if s != nil && !call.isScout {
		isAway = isAway && s.believesAway(call.afterSuccess)
		if !isAway {
			m.suspectFails(s, f)
		}
	}
	m.judgeReplica(call, f, isAway && !call.isScout)

	isWorking := func(other *replica) bool { return other.problem == nil }
	if r.isMisconfigured(m.state.Time) && !slices.ContainsFunc(m.replicas, isWorking) {
		return Verdict[T]{Stop: outcome.Err}
	}
	return Verdict[T]{}
}

// markShared tells the failures that ended while this call ran.
func (m *Machine[T]) markShared(call *Call[T]) {
	for _, s := range m.suspects {
		for _, f := range s.open {
			if f.replica == call.Replica && f.ended > call.began {
				f.isShared = true
			}
		}
	}
}

func (m *Machine[T]) suspectFails(s *suspect[T], f *failure) {
	failed := s
	if second := s.fail(f); second != nil {
		m.suspects = slices.Insert(m.suspects, slices.Index(m.suspects, s)+1, second)
		failed = second
	}
	// Tries in a row find out a model that fails in a pattern, in step with the witnesses.
	isLucky := m.history.isErratic() && m.config.Random.IntN(3) > 0
	failed.retriesNow = failed.ownFailures == 1 || failed.ownFailures > 1 && isLucky
}

// judgeReplica decides whether a failure says something of the model itself.
func (m *Machine[T]) judgeReplica(call *Call[T], f *failure, isAway bool) {
	r := m.replicas[call.Replica]
	w := &m.witnesses
	if call.isCheck && call.Kind != Probe {
		w.misses++
	}
	if call.Kind == Probe {
		m.history.noteFluke(f)
	}

	isCold := !w.hasProbe
	switch {
	case isAway || call.isCheck && r.isDown && errors.Is(f.err, model.ErrUnavailable):
		r.isDown = true
		r.problem = f.err
	case call.Kind == Probe:
		r.isDown = true
		r.problem = fmt.Errorf("a row that worked before fails too: %w", f.err)
	case !call.isCheck:
		r.isDown = r.isDown || isCold && r.streak >= doubtAfter
		return
	case isCold && w.misses%coldBurst != 0:
		return
	case isCold:
		r.problem = fmt.Errorf("every row that was tried fails, so none can be blamed: %w", f.err)
	case r.isDown:
	case w.misses < maxMisses && !r.probesAreUseless:
		return
	default:
		r.problem = fmt.Errorf("every new row fails, and those that worked before may come from a cache: %w", f.err)
	}
	r.pause(m.state.Time, m.config.Random)
}

package pipeline

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/volley-inference/volley/model"
)

const (
	// probePatience is when the probe itself is doubted: a new version may refuse it.
	probePatience = 30 * time.Second
	// coldTries is how many rows are tried alone while there is no probe.
	coldTries = 4
)

// isolate halves a failed batch until the rows at fault stand alone. evidence
// counts the failures of these rows that came beside a success of others.
func (s *slot) isolate(batch []rows, f *failure, evidence int) {
	s.judge.noteFailure(time.Now())
	count := countRows(batch)
	if count == 1 {
		s.prove(batch, f, evidence)
		return
	}
	tooLarge := errors.Is(f.err, model.ErrTooLarge)
	if tooLarge {
		s.ceiling.lower(s.batcher, batch)
	}
	left, right := splitAt(batch, count/2)
	s.metrics.isolationCalls.Add(2)
	leftFailure := s.attempt(left, f.replica)
	rightFailure := s.attempt(right, f.replica)
	switch {
	case tooLarge:
		evidence = 0
	case leftFailure == nil && rightFailure == nil:
		s.judge.noteFluke()
	case leftFailure == nil || rightFailure == nil:
		evidence++
	default:
		healthy := s.awaitProbe(rightFailure.replica, nil).replica
		if healthy == nil {
			s.searchForProbe(batch, rightFailure)
			return
		}
		evidence, leftFailure.replica, rightFailure.replica = 0, healthy, healthy
	}
	if leftFailure != nil {
		s.isolate(left, leftFailure, evidence)
	}
	if rightFailure != nil {
		s.isolate(right, rightFailure, evidence)
	}
}

// prove blames a row that fails, again and again, right after a probe succeeds
// on the same address and version. One success clears it.
func (s *slot) prove(row []rows, f *failure, evidence int) {
	s.judge.floor.Lock()
	s.alone = true
	defer func() { s.alone = false; s.judge.floor.Unlock() }()

	failedUnder, erratic := map[*replica]string{}, false
	// Trying twice in a row finds out a balancer that has every other call fail.
	for tries := 2; s.work.Err() == nil; tries = 1 {
		p := s.awaitProbe(f.replica, row)
		r, version := p.replica, p.version
		switch {
		case p.cleared:
			s.judge.noteFluke()
			return
		case r == nil:
			s.park(row, f)
			return
		case p.failed && !erratic:
			erratic, evidence = true, 0
		}
		var err error
		for range tries {
			s.metrics.isolationCalls.Add(1)
			if err = s.score(r, row); err == nil {
				s.judge.noteFluke()
				return
			}
		}
		if !isSuspect(err) || s.work.Err() != nil {
			continue
		}
		before, failedBefore := failedUnder[r]
		if failedBefore && before != version {
			evidence, failedBefore = 0, false
		}
		f, failedUnder[r], evidence = &failure{err, r}, version, evidence+1
		if failedBefore && evidence >= s.judge.evidenceNeeded() && (!erratic || evidence >= maxEvidence) {
			s.fail(row[0], "the model fails on this row: "+err.Error())
			return
		}
	}
}

// probing is how a wait for the probe ended.
type probing struct {
	// replica has just answered the probe, in this version. It is nil if there is
	// no probe, or none has answered for long.
	replica *replica
	version string
	// failed says that the probe failed first, and cleared that the suspect was answered instead.
	failed, cleared bool
}

// awaitProbe gives a suspect, if there is one, half of the calls once the probe
// has failed. Otherwise a server that answers only some calls, in a pattern,
// would give all of those to the probe.
func (s *slot) awaitProbe(preferred *replica, suspect []rows) (p probing) {
	for began := time.Now(); s.judge.currentProbe() != nil && time.Since(began) < probePatience; {
		r, err := s.fleet.pick(s.work, preferred)
		if err != nil {
			break
		}
		if s.metrics.isolationCalls.Add(1); p.failed && suspect != nil && rand.IntN(2) == 0 {
			if p.cleared = s.score(r, suspect) == nil; p.cleared {
				break
			}
			continue
		}
		scores, err := s.call(s.work, r, s.judge.currentProbe())
		if err == nil {
			s.judge.noteProbe()
			p.replica, p.version = r, scores.Version
			break
		}
		if isSuspect(err) && s.work.Err() == nil {
			p.failed = true
			s.fleet.rest(r, fmt.Errorf("a row that worked before fails too: %w", err))
		}
	}
	return p
}

// searchForProbe tries a few rows alone, as the batch may hold many bad ones.
func (s *slot) searchForProbe(batch []rows, f *failure) {
	for range min(coldTries, countRows(batch)) {
		before, rest := splitAt(batch, rand.IntN(countRows(batch)))
		row, after := splitAt(rest, 1)
		s.metrics.isolationCalls.Add(1)
		if f = s.attempt(row, nil); f == nil {
			s.requeue(slices.Concat(before, after))
			return
		}
	}
	s.park(batch, f)
}

// park puts rows that cannot be judged yet behind the others, and lets in new
// ones, one of which may succeed.
func (s *slot) park(batch []rows, f *failure) {
	if s.work.Err() != nil {
		return
	}
	s.fleet.rest(f.replica, fmt.Errorf("every row that was tried fails, so none can be blamed: %w", f.err))
	s.requeue(batch)
	s.window.admitTrickle()
}

func (s *slot) requeue(batch []rows) {
	for _, r := range batch {
		// These rows were accepted before.
		_ = s.batcher.Add(r)
	}
}

// splitAt cuts a batch after so many rows.
func splitAt(batch []rows, count int) (head, tail []rows) {
	for _, r := range batch {
		first, rest := r, r
		first.To = r.From + min(count, r.Rows())
		rest.From, count = first.To, count-first.Rows()
		if first.Rows() > 0 {
			head = append(head, first)
		}
		if rest.Rows() > 0 {
			tail = append(tail, rest)
		}
	}
	return head, tail
}

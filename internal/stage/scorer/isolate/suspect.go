package isolate

import (
	"errors"
	"slices"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

// step is the call that a suspect needs next.
type step int

const (
	callAll step = iota
	callFirstHalf
	// callOtherHalf follows the failure of the first.
	callOtherHalf
)

// suspect is rows of which some may be bad. It shrinks as rows are answered.
type suspect[T any] struct {
	rows []batcher.Range[T]
	// count is that of the rows.
	count int
	next  step
	// otherHalf is set for the step that calls it.
	otherHalf []batcher.Range[T]
	isBusy    bool

	// failures counts those of all its calls, and ownFailures those of its one row by itself.
	failures, ownFailures int
	// retriesNow says that the one row is called again without waiting for a witness.
	retriesNow bool
	hung       bool
	// saidAway counts the times that it was called unavailable right after a success.
	saidAway int
	// tooLarge is the rows of its last failed call, if that was said to be too large.
	tooLarge []batcher.Range[T]

	evidence
}

func newSuspect[T any](rows []batcher.Range[T]) *suspect[T] {
	s := &suspect[T]{}
	s.setRows(rows)
	return s
}

func (s *suspect[T]) setRows(rows []batcher.Range[T]) {
	s.rows = rows
	s.count = CountRows(rows)
}

func (s *suspect[T]) isSingle() bool { return s.count == 1 && s.next == callAll }

// awaitsWitness holds for a row that has nothing to show until a witness comes.
func (s *suspect[T]) awaitsWitness() bool { return s.isSingle() && len(s.open) > 0 && !s.retriesNow }

func (s *suspect[T]) nextRows() []batcher.Range[T] {
	switch s.next {
	case callFirstHalf:
		first, _ := splitAt(s.rows, s.count/2)
		return first
	case callOtherHalf:
		return s.otherHalf
	}
	return s.rows
}

// halveNext is for rows that are known, or taken, to fail together.
func (s *suspect[T]) halveNext() {
	s.next = callAll
	if s.count > 1 {
		s.next = callFirstHalf
	}
}

// succeed takes the success of the nextRows.
func (s *suspect[T]) succeed() {
	switch s.next {
	case callAll:
		s.setRows(nil)
	case callOtherHalf:
		s.otherHalf = nil
		s.halveNext()
	case callFirstHalf:
		_, rest := splitAt(s.rows, s.count/2)
		s.setRows(rest)
		s.next = callAll
		// A second failure is no fluke, so the rest can be taken to fail without a call.
		if s.failures > 1 && s.tooLarge == nil {
			s.halveNext()
		}
	}
}

// fail takes the failure of the nextRows. If both halves have failed, the second
// goes on as a suspect of its own.
func (s *suspect[T]) fail(f *failure) (second *suspect[T]) {
	if s.next == callOtherHalf {
		second = newSuspect(s.otherHalf)
		second.failures = s.failures
		second.saidAway = s.saidAway
		second.fail(f)
		// Either half explains the failures of both together.
		s.evidence = evidence{}
		s.otherHalf = nil
		s.halveNext()
		return second
	}

	if s.next == callFirstHalf {
		first, rest := splitAt(s.rows, s.count/2)
		s.setRows(first)
		s.otherHalf = rest
		s.next = callOtherHalf
	} else {
		s.halveNext()
	}
	s.failures++
	s.tooLarge = nil
	if errors.Is(f.err, model.ErrTooLarge) && s.count > 1 {
		s.tooLarge = s.rows
	}
	if s.count == 1 {
		s.ownFailures++
		f.isOwn = true
	}
	s.hung = f.hung
	s.open = append(s.open, f)
	return nil
}

// removeRow takes out a row that was answered by itself, and starts afresh with the others.
func (s *suspect[T]) removeRow(at int) {
	before, rest := splitAt(slices.Concat(s.rows, s.otherHalf), at)
	_, after := splitAt(rest, 1)
	*s = suspect[T]{saidAway: s.saidAway}
	s.setRows(slices.Concat(before, after))
}

// believesAway takes an error that says the model is unavailable. That is believed
// until the rows have had it twice right after a success of others.
func (s *suspect[T]) believesAway(afterSuccess bool) bool {
	if afterSuccess {
		s.saidAway++
	}
	return s.saidAway < 2
}

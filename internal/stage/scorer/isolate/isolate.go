// Package isolate decides which rows go into each call to a model. It finds the
// rows that make calls fail, and tells them from a model that fails by itself.
//
// An error's class is only a hint, as a model can say anything of one row. A row is
// blamed when it has failed in several rounds, each ended by a witness: a later call
// that succeeded on rows which the model had not seen, and so cannot have cached.
//
// A [Machine] has no I/O and no clock. It is given batches, [Machine.Next] says
// which call to make, and [Machine.Report] takes the outcome.
package isolate

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/volley-inference/volley/batcher"
)

// maxSuspects bounds the search, which goes through them for each call.
const maxSuspects = 1024

// Config describes a model.
type Config struct {
	Replicas int
	// MayCache says that a repeated call may be answered while the model is failing.
	MayCache bool
	// MaxWait, if not zero, bounds how long rows wait for a witness before probes stand in.
	MaxWait time.Duration
	Random  *rand.Rand
}

// Kind is where the rows of a call come from.
type Kind int

const (
	// Score calls the Rows. Their answers count if it succeeds.
	Score Kind = iota
	// Sample calls a row from further down the input, and drops its answer.
	Sample
	// Probe calls rows that were answered before, if it can in a new combination.
	Probe
)

// Call is one call to make. Each must be reported.
type Call[T any] struct {
	Kind    Kind
	Rows    []batcher.Range[T]
	Replica int
	// IsFirst marks a batch's first call, and Alone one that no other suspect is called beside.
	IsFirst, Alone bool
	// Copies asks that the one row be sent so many more times in the call, if there is
	// room. Triton's cache keeps a call that failed, and answers it with no outputs.
	Copies int
	// MustBeNew asks a Probe to take as many rows as a new combination needs.
	MustBeNew bool

	// suspect has the Rows. isScout says that they are its row scoutAt, chosen by chance.
	suspect *suspect[T]
	isScout bool
	scoutAt int
	// isCheck marks a call that asks how the replica is doing.
	isCheck bool
	// began is the machine's tick.
	began        int
	afterSuccess bool
}

// ErrNoSample is the outcome of a Sample for which there was no row.
var ErrNoSample = errors.New("no row is waiting further down the input")

// Outcome is how a call ended.
type Outcome struct {
	Err error
	// Hung says that the call ran into its timeout.
	Hung bool
	// Repeated says that the model had answered the very same call before.
	Repeated bool
}

// Verdict is what follows from an outcome.
type Verdict[T any] struct {
	Blamed []Blame[T]
	// TooLarge, if set, is rows that failed together and succeeded in halves.
	TooLarge []batcher.Range[T]
	// Stop, if set, says that no call can succeed.
	Stop error
}

// Blame is one row that is bad.
type Blame[T any] struct {
	Row batcher.Range[T]
	Err error
}

// State is what the caller knows as it asks for a call, or reports one.
type State struct {
	Time time.Time
	// Slots is the number of calls that may be in flight.
	Slots int
	// RowsWait says that there are rows for another batch.
	RowsWait bool
	// IsDraining says that no more will come.
	IsDraining bool
}

// Machine serves one model, and one goroutine at a time.
type Machine[T any] struct {
	config   Config
	replicas []*replica
	history  history
	// tick puts the starts and ends of calls in order.
	tick  int
	state State
	// turn rotates, so that replicas that are equally busy share the calls.
	turn int

	// untried is a batch that waits for its first call. suspects are the oldest first.
	untried  []batcher.Range[T]
	suspects []*suspect[T]
	// suspectCalls are in flight, and isAlone says that the only one wants no other.
	suspectCalls int
	isAlone      bool
	// holdsBatches says that it wants no first call beside it either.
	holdsBatches bool
	// batchesFail counts down the batches that succeed after one has failed.
	batchesFail int
	// suspectsTurn alternates, so that neither new rows nor suspects starve.
	suspectsTurn bool

	witnesses witnesses
}

// New returns a machine that holds no rows.
func New[T any](config Config) *Machine[T] {
	m := &Machine[T]{config: config}
	for index := range config.Replicas {
		m.replicas = append(m.replicas, &replica{index: index})
	}
	return m
}

// HasRoom reports whether Add may be called.
func (m *Machine[T]) HasRoom() bool { return m.untried == nil }

// Add takes a batch, and keeps the slice.
func (m *Machine[T]) Add(batch []batcher.Range[T]) {
	m.untried = batch
	m.witnesses.noSample = false
}

// WantsBatch reports whether it is the turn of new rows.
func (m *Machine[T]) WantsBatch() bool {
	return m.untried == nil && (len(m.suspects) == 0 || !m.suspectsTurn)
}

// IsCalm holds while Next has nothing to give but the batches that are added.
func (m *Machine[T]) IsCalm() bool {
	isTroubled := func(r *replica) bool { return r.isDown || r.problem != nil }
	return len(m.suspects) == 0 && m.untried == nil && !slices.ContainsFunc(m.replicas, isTroubled)
}

// Problem says why a replica is getting nowhere, or is nil.
func (m *Machine[T]) Problem(replica int) error { return m.replicas[replica].problem }

// Next returns the call to make now. If there is none, it is worth asking again
// after an Add or a Report, or at the time that it gives, unless that is zero.
func (m *Machine[T]) Next(state State) (call *Call[T], askAgain time.Time) {
	m.state = state
	call = m.checkDoubtfulReplica()
	if call == nil {
		call = m.nextWork()
	}
	if call == nil {
		call = m.seekWitness()
	}
	if call == nil {
		return nil, m.endOfWait()
	}
	m.begin(call)
	return call, time.Time{}
}

func (m *Machine[T]) begin(call *Call[T]) {
	m.tick++
	m.turn++
	r := m.replicas[call.Replica]
	call.began = m.tick
	call.afterSuccess = r.lastSucceeded
	r.calls++
	r.isChecking = r.isChecking || call.isCheck
	if call.IsFirst {
		m.untried = nil
		m.witnesses.lastBatch = m.state.Time
		m.suspectsTurn = true
	}
	if call.suspect != nil {
		call.suspect.isBusy = true
		m.suspectCalls++
		m.isAlone = call.Alone
		m.holdsBatches = call.Alone && m.batchesFail > 0 && !call.suspect.hung
		m.suspectsTurn = false
	}
}

// Report takes the outcome of a call.
func (m *Machine[T]) Report(call *Call[T], outcome Outcome, state State) Verdict[T] {
	m.tick++
	m.state = state
	r := m.replicas[call.Replica]
	r.calls--
	r.isChecking = r.isChecking && !call.isCheck
	if call.suspect != nil {
		call.suspect.isBusy = false
		m.suspectCalls--
		m.isAlone = false
		m.holdsBatches = false
	}

	if call.Kind == Sample {
		m.witnesses.noSample = errors.Is(outcome.Err, ErrNoSample)
		m.witnesses.sampled = state.Time
	}
	switch {
	case errors.Is(outcome.Err, ErrNoSample):
		return Verdict[T]{}
	case outcome.Err != nil:
		return m.noteFailure(call, outcome)
	}
	return m.noteSuccess(call, outcome)
}

// CountRows adds up the ranges of a batch.
func CountRows[T any](batch []batcher.Range[T]) int {
	count := 0
	for _, r := range batch {
		count += r.Rows()
	}
	return count
}

// splitAt cuts a batch after so many rows.
func splitAt[T any](batch []batcher.Range[T], count int) (head, tail []batcher.Range[T]) {
	for _, r := range batch {
		taken := min(count, r.Rows())
		count -= taken
		first, rest := r, r
		first.To = r.From + taken
		rest.From = first.To
		if first.Rows() > 0 {
			head = append(head, first)
		}
		if rest.Rows() > 0 {
			tail = append(tail, rest)
		}
	}
	return head, tail
}

// Package isolate finds the rows that make a batch fail, and tells them from a
// model that is failing by itself.
//
// It is a state machine with no I/O and no clock. [Case.Next] says what to do,
// the caller does it, and [Case.Report] takes the outcome of a call.
package isolate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

// Verb is a kind of action.
type Verb int

const (
	// Call scores the Rows, and wants an Outcome. Their answers count if it succeeds.
	Call Verb = iota
	// Probe scores a row that was answered before, and wants an Outcome.
	Probe
	// Blame fails the one row in Rows, with Err.
	Blame
	// Requeue puts the Rows back with those that wait for a batch.
	Requeue
	// Park is Requeue for rows that cannot be judged until some other row succeeds.
	Park
	// Rest pauses the calls to the Replica, which failed with Err.
	Rest
	// LowerCap keeps later batches smaller than the Rows.
	LowerCap
)

// AnyReplica leaves the choice to the caller.
const AnyReplica = -1

// Action is one thing to do.
type Action[T any] struct {
	Verb Verb
	Rows []batcher.Range[T]
	// Replica is the one to call, unless it is resting.
	Replica int
	// Alone asks that no other call be made meanwhile. A server may merge calls, or
	// die of one, and so fail a good row for another's fault.
	Alone bool
	Err   error
}

// Outcome is how a call ended.
type Outcome struct {
	// Err is nil if the call was answered, by this Version of the model.
	Err     error
	Version string
	Replica int
	Time    time.Time
	// CanProbe says that there is a row for a probe by now.
	CanProbe bool
}

// IsSuspect reports whether an error may have been caused by one of the rows.
func IsSuspect(err error) bool {
	return err != nil && !errors.Is(err, model.ErrUnavailable) && !errors.Is(err, model.ErrMisconfigured)
}

// suspect is rows whose call has failed.
type suspect[T any] struct {
	rows    []batcher.Range[T]
	failure Outcome
	// evidence counts their failures beside a success of other rows.
	evidence int
}

// step is one state of a Case. It has asked for a call, and waits for the outcome.
type step interface{ report(Outcome) }

// Case is the search for the bad rows of one failed batch.
type Case[T any] struct {
	history *History
	random  *rand.Rand

	// actions have been decided and not yet taken. A call is always the last.
	actions []Action[T]
	// waiting is the step that asked for that call.
	waiting step
	// suspects is a stack of the rows that are still to be looked at.
	suspects []suspect[T]
	latest   Outcome
}

// Open starts on a batch that has just failed.
func Open[T any](batch []batcher.Range[T], failure Outcome, history *History, random *rand.Rand) *Case[T] {
	return &Case[T]{
		history:  history,
		random:   random,
		suspects: []suspect[T]{{rows: batch, failure: failure}},
		latest:   failure,
	}
}

// Next reports false when every row has been answered, blamed or put back.
func (c *Case[T]) Next() (Action[T], bool) {
	if len(c.actions) == 0 && len(c.suspects) > 0 {
		c.takeUpSuspect()
	}
	if len(c.actions) == 0 {
		return Action[T]{}, false
	}
	action := c.actions[0]
	c.actions = c.actions[1:]
	return action, true
}

// Report must follow each Call and Probe, before Next is called again.
func (c *Case[T]) Report(outcome Outcome) {
	c.latest = outcome
	c.waiting.report(outcome)
}

func (c *Case[T]) takeUpSuspect() {
	last := len(c.suspects) - 1
	s := c.suspects[last]
	c.suspects = c.suspects[:last]
	c.history.noteFailure(c.latest.Time)
	if CountRows(s.rows) == 1 {
		startProof(c, s)
	} else {
		startHalving(c, s)
	}
}

func (c *Case[T]) do(action Action[T]) { c.actions = append(c.actions, action) }

// ask decides on a call, whose outcome goes to the step.
func (c *Case[T]) ask(call Action[T], by step) {
	c.do(call)
	c.waiting = by
}

// park gives up on the rows for now.
func (c *Case[T]) park(rows []batcher.Range[T], failure Outcome) {
	err := fmt.Errorf("every row that was tried fails, so none can be blamed: %w", failure.Err)
	c.do(Action[T]{Verb: Rest, Replica: failure.Replica, Err: err})
	c.do(Action[T]{Verb: Park, Rows: rows})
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

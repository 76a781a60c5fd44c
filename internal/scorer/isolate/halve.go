package isolate

import (
	"errors"
	"slices"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

// coldTries is how many rows are tried alone while there is no probe.
const coldTries = 4

// attempt calls some rows until the model either answers or fails them.
type attempt[T any] struct {
	c    *Case[T]
	call Action[T]
	then func(Outcome)
}

func startAttempt[T any](c *Case[T], rows []batcher.Range[T], replica int, then func(Outcome)) {
	a := &attempt[T]{c: c, call: Action[T]{Verb: Call, Rows: rows, Replica: replica}, then: then}
	c.ask(a.call, a)
}

func (a *attempt[T]) report(outcome Outcome) {
	if outcome.Err != nil && !IsSuspect(outcome.Err) {
		a.c.ask(a.call, a)
		return
	}
	a.then(outcome)
}

// halving calls each half of some failed rows, and keeps the halves that fail too.
type halving[T any] struct {
	c                  *Case[T]
	whole, left, right suspect[T]
}

func startHalving[T any](c *Case[T], whole suspect[T]) {
	h := &halving[T]{c: c, whole: whole}
	h.left.rows, h.right.rows = splitAt(whole.rows, CountRows(whole.rows)/2)
	if h.wasTooLarge() {
		c.do(Action[T]{Verb: LowerCap, Rows: whole.rows})
	}
	startAttempt(c, h.left.rows, whole.failure.Replica, h.afterLeft)
}

func (h *halving[T]) wasTooLarge() bool { return errors.Is(h.whole.failure.Err, model.ErrTooLarge) }

func (h *halving[T]) afterLeft(outcome Outcome) {
	h.left.failure = outcome
	startAttempt(h.c, h.right.rows, h.whole.failure.Replica, h.afterRight)
}

func (h *halving[T]) afterRight(outcome Outcome) {
	h.right.failure = outcome
	leftFailed := h.left.failure.Err != nil
	rightFailed := h.right.failure.Err != nil
	switch {
	case h.wasTooLarge():
		h.keepFailedHalves(0)
	case !leftFailed && !rightFailed:
		h.c.history.noteFluke()
	case leftFailed != rightFailed:
		h.keepFailedHalves(h.whole.evidence + 1)
	default:
		// There are several bad rows, or the model is failing. A probe tells which.
		startProbing(h.c, outcome.Replica, nil, h.afterProbing)
	}
}

func (h *halving[T]) afterProbing(probed probed) {
	if !probed.answered {
		tryRowsAlone(h.c, h.whole.rows, min(coldTries, CountRows(h.whole.rows)))
		return
	}
	h.left.failure.Replica = probed.replica
	h.right.failure.Replica = probed.replica
	h.keepFailedHalves(0)
}

func (h *halving[T]) keepFailedHalves(evidence int) {
	// The left half goes on top of the stack.
	for _, half := range []suspect[T]{h.right, h.left} {
		if half.failure.Err != nil {
			half.evidence = evidence
			h.c.suspects = append(h.c.suspects, half)
		}
	}
}

// tryRowsAlone looks for a row that can serve as a probe.
func tryRowsAlone[T any](c *Case[T], batch []batcher.Range[T], tries int) {
	before, rest := splitAt(batch, c.random.IntN(CountRows(batch)))
	row, after := splitAt(rest, 1)
	startAttempt(c, row, AnyReplica, func(outcome Outcome) {
		switch {
		case outcome.Err == nil:
			c.do(Action[T]{Verb: Requeue, Rows: slices.Concat(before, after)})
		case tries > 1:
			tryRowsAlone(c, batch, tries-1)
		default:
			c.park(batch, outcome)
		}
	})
}

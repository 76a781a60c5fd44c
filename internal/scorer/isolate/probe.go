package isolate

import (
	"fmt"
	"time"

	"github.com/volley-inference/volley/batcher"
)

// probePatience is when the probe itself is doubted: a new version may refuse it.
const probePatience = 30 * time.Second

// probed is how a wait for the probe ended.
type probed struct {
	// answered says that this replica has just answered the probe, in this version.
	answered bool
	replica  int
	version  string
	// failedFirst says that the probe failed at least once.
	failedFirst bool
	// cleared says that the suspect row was answered instead.
	cleared bool
}

// probing sends the probe until it is answered.
type probing[T any] struct {
	c       *Case[T]
	replica int
	// row, if set, is a suspect that is being proved.
	row  []batcher.Range[T]
	then func(probed)

	began      time.Time
	askedProbe bool
	result     probed
}

func startProbing[T any](c *Case[T], replica int, row []batcher.Range[T], then func(probed)) {
	p := &probing[T]{c: c, replica: replica, row: row, then: then, began: c.latest.Time}
	p.askOrGiveUp()
}

func (p *probing[T]) askOrGiveUp() {
	latest := p.c.latest
	if !latest.CanProbe || latest.Time.Sub(p.began) >= probePatience {
		p.then(p.result)
		return
	}
	// Once the probe has failed, the suspect gets half of the calls. Otherwise a
	// server that answers only some calls, in a pattern, would give all those to the probe.
	rowsTurn := p.result.failedFirst && p.row != nil && p.c.random.IntN(2) == 0
	call := Action[T]{Verb: Probe, Replica: p.replica, Alone: p.row != nil}
	if rowsTurn {
		call.Verb = Call
		call.Rows = p.row
	}
	p.askedProbe = !rowsTurn
	p.c.ask(call, p)
}

func (p *probing[T]) report(outcome Outcome) {
	if outcome.Err == nil {
		p.result.answered = p.askedProbe
		p.result.cleared = !p.askedProbe
		p.result.replica = outcome.Replica
		p.result.version = outcome.Version
		p.then(p.result)
		return
	}
	if p.askedProbe && IsSuspect(outcome.Err) {
		p.result.failedFirst = true
		err := fmt.Errorf("a row that worked before fails too: %w", outcome.Err)
		p.c.do(Action[T]{Verb: Rest, Replica: outcome.Replica, Alone: p.row != nil, Err: err})
	}
	p.askOrGiveUp()
}

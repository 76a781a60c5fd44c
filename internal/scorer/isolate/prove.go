package isolate

// proof blames a row only after it has failed again and again, each time right
// after a probe succeeded on the same replica and version. One success clears it.
type proof[T any] struct {
	c *Case[T]
	suspect[T]

	// probed is the last success of the probe.
	probed probed
	// failedUnder has the version in which each replica last failed the row.
	failedUnder map[int]string
	// erratic says that the probe has failed too, which calls for more evidence.
	erratic bool
	// triedTwice is set by the first failure, which is followed by a second try. That
	// finds out a balancer that has every other call fail.
	triedTwice bool
}

func startProof[T any](c *Case[T], s suspect[T]) {
	p := &proof[T]{c: c, suspect: s, failedUnder: map[int]string{}}
	p.probe()
}

func (p *proof[T]) probe() { startProbing(p.c, p.failure.Replica, p.rows, p.afterProbing) }

func (p *proof[T]) afterProbing(probed probed) {
	if probed.cleared {
		p.c.history.noteFluke()
		return
	}
	if !probed.answered {
		p.c.park(p.rows, p.failure)
		return
	}
	if probed.failedFirst && !p.erratic {
		p.erratic = true
		p.evidence = 0
	}
	p.probed = probed
	p.callRow()
}

func (p *proof[T]) callRow() {
	p.c.ask(Action[T]{Verb: Call, Rows: p.rows, Replica: p.probed.replica, Alone: true}, p)
}

func (p *proof[T]) report(outcome Outcome) {
	if outcome.Err == nil {
		p.c.history.noteFluke()
		return
	}
	if !p.triedTwice {
		p.triedTwice = true
		p.callRow()
		return
	}
	if IsSuspect(outcome.Err) && outcome.Replica == p.probed.replica {
		p.weigh(outcome)
	} else {
		p.probe()
	}
}

// weigh takes a failure that came right after the probe's success.
func (p *proof[T]) weigh(failure Outcome) {
	version, failedHereBefore := p.failedUnder[failure.Replica]
	if failedHereBefore && version != p.probed.version {
		failedHereBefore = false
		p.evidence = 0
	}
	p.failedUnder[failure.Replica] = p.probed.version
	p.failure = failure
	p.evidence++

	needed := p.c.history.evidenceNeeded()
	if p.erratic {
		needed = maxEvidence
	}
	if failedHereBefore && p.evidence >= needed {
		p.c.do(Action[T]{Verb: Blame, Rows: p.rows, Err: failure.Err})
	} else {
		p.probe()
	}
}

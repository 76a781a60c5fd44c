// Package engine takes each piece of work from its source, through the stages, to
// the output, and then acks it. It decides how much to hold, and how to stop. It
// knows no broker, file or model.
package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
)

const (
	// MaxWorks bounds the works that are held, whatever a source allows.
	MaxWorks = 1 << 15
	// drainPatience is how long a drain waits for a stalled stage. Another worker
	// may have better luck.
	drainPatience = time.Second
	drainCheck    = 10 * time.Millisecond
)

// Config wires an engine.
type Config struct {
	Source Source
	Stages []Stage
	Output Output
	// MaxBytes bounds the input that is held, and again what that grows by.
	MaxBytes int
	// LookAhead is the time that a pull may take without leaving a stage idle. Zero suits a broker.
	LookAhead time.Duration
	// DrainTimeout is how long held work goes on after Run's context has ended. Zero
	// stops at once.
	DrainTimeout time.Duration
	Metrics      *metrics.Set
}

// Engine runs once.
type Engine struct {
	config   Config
	account  *account
	received chan *Work
	sampling chan struct{}

	// life ends when the engine stops for good, which is after the drain.
	life context.Context
	stop context.CancelCauseFunc

	// These are advance and ack, bound once, as binding a method allocates.
	afterStage  func(*Work)
	afterOutput func(*Work, error)
}

var errStopped = errors.New("the engine has stopped")

// New returns an engine that has not started.
func New(config Config) *Engine {
	e := &Engine{
		config:   config,
		account:  newAccount(config.MaxBytes),
		received: make(chan *Work, MaxWorks),
		sampling: make(chan struct{}, 1),
	}
	e.account.lookAhead = cmp.Or(config.LookAhead, brokerLookAhead)
	e.afterStage = e.advance
	e.afterOutput = e.ack
	e.declareMetrics()
	return e
}

// Run works until the source has no more and all is acked, or until ctx ends. In
// the second case it finishes what it can within the DrainTimeout. Whatever is
// left is handed back. The error is the first that a part gave.
func (e *Engine) Run(ctx context.Context) error {
	e.life, e.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, part := range e.parts() {
		running.Go(func() { part.Run(e.life, e.stopOn) })
	}
	running.Go(e.decodeAll)
	running.Go(func() { e.limitDrain(ctx) })

	e.stopOn(e.pullAll(ctx))
	e.awaitAcks(ctx)

	e.stop(errStopped)
	running.Wait()
	e.config.Source.HandBack()
	if err := context.Cause(e.life); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// receive is the first step of a work. The others follow in their order.
func (e *Engine) receive(w *Work) {
	w.account = e.account
	e.account.noteReceived(w)
	e.received <- w
}

// decode returns the work's rows, as the work itself may be gone by then.
func (e *Engine) decode(w *Work) (rows int) {
	if err := e.config.Source.Decode(w); err != nil {
		w.Reject(err)
	} else {
		rows = w.Table.Rows()
	}
	w.rows = rows
	w.openRows = rows
	e.account.noteDecoded(rows)
	e.advance(w)
	return rows
}

// advance gives the work to its next stage, and after the last to the output.
func (e *Engine) advance(w *Work) {
	if w.Err != nil || w.nextStage == len(e.config.Stages) {
		w.Settle(w.openRows)
		e.account.noteScored()
		e.config.Output.Store(e.life, w, e.afterOutput)
		return
	}
	// The rows that an earlier stage has settled are open again for this one.
	w.Reopen(w.rows - w.openRows)
	stage := e.config.Stages[w.nextStage]
	w.nextStage++
	stage.Submit(e.life, w, e.afterStage)
}

// ack is the one place where work is acked.
func (e *Engine) ack(w *Work, storeErr error) {
	if storeErr != nil {
		e.stop(storeErr)
		return
	}
	w.Release()
	e.config.Source.Ack(w)
	rows := countRows(w)
	w.recycle()
	// Last, so that a drain does not end before the ack is sent.
	e.account.noteAcked(rows)
}

func (e *Engine) parts() []Runner {
	parts := []Runner{e.config.Source, e.config.Output}
	for _, stage := range e.config.Stages {
		parts = append(parts, stage)
	}
	return parts
}

func (e *Engine) stopOn(err error) {
	if err != nil {
		e.stop(err)
	}
}

// limitDrain stops the engine when the DrainTimeout has passed since ctx ended.
func (e *Engine) limitDrain(ctx context.Context) {
	select {
	case <-ctx.Done():
		if outage.Sleep(e.life, e.config.DrainTimeout/2) {
			// What is scored by now should not be lost for the sake of a slow call.
			e.config.Output.Flush()
		}
		outage.Sleep(e.life, e.config.DrainTimeout/2)
		e.stop(errStopped)
	case <-e.life.Done():
	}
}

// awaitAcks waits out a stage's outage only for as long as ctx has not ended.
func (e *Engine) awaitAcks(ctx context.Context) {
	tick := time.NewTicker(drainCheck)
	defer tick.Stop()
	for e.life.Err() == nil {
		progress := e.Progress()
		isStalled := ctx.Err() != nil && e.demand().Stalled > drainPatience
		if progress.Scoring == 0 || isStalled {
			if progress.Storing == 0 {
				return
			}
			e.config.Output.Flush()
		}
		select {
		case <-tick.C:
		case <-e.account.emptied:
		case <-e.life.Done():
		}
	}
}

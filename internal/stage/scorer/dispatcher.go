package scorer

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
)

// call is one that the isolation asks for.
type call = isolate.Call[*task]

// dispatcher gives the isolation its batches, its clock and its lock.
type dispatcher struct {
	queue    *queue
	limiter  *limiter
	replicas *replicas
	// turn lets one slot at a time wait for a call, so that a change wakes one and not all.
	turn chan struct{}
	// singles is what the machine last said.
	singles atomic.Int64

	mu         sync.Mutex
	machine    *isolate.Machine[*task]
	isDraining bool
	// interrupt ends the wait of the slot whose turn it is.
	interrupt context.CancelFunc
}

func newDispatcher(config Config, mayCache bool, q *queue, l *limiter, r *replicas) *dispatcher {
	machine := isolate.New[*task](isolate.Config{
		Replicas: len(r.all),
		MayCache: mayCache,
		// The other half is for the proof.
		MaxWait: config.GiveUpAfter / 2,
		Random:  rand.New(rand.NewPCG(rand.Uint64(), 0)),
	})
	return &dispatcher{
		queue:     q,
		limiter:   l,
		replicas:  r,
		turn:      make(chan struct{}, 1),
		machine:   machine,
		interrupt: func() {},
	}
}

// next waits for a call to make. It returns nil when ctx ends.
func (d *dispatcher) next(ctx context.Context) *call {
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil
	}
	var batch []rows
	for ctx.Err() == nil {
		c, wait := d.ask(ctx, batch)
		if c != nil {
			return c
		}
		batch = wait()
	}
	return nil
}

// ask adds the batch, if there is one. Without a call, it returns how to wait until
// it is worth asking again, which may bring the next batch.
func (d *dispatcher) ask(ctx context.Context, batch []rows) (c *call, wait func() []rows) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if batch == nil && d.machine.WantsBatch() {
		batch = d.queue.takeIfDue()
	}
	if batch != nil {
		d.machine.Add(batch)
	}
	c, askAgain := d.machine.Next(d.state())
	if c != nil {
		return c, nil
	}

	var cancel context.CancelFunc
	if askAgain.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithDeadline(ctx, askAgain)
	}
	d.interrupt = cancel
	hasRoom := d.machine.HasRoom()
	return nil, func() []rows {
		defer cancel()
		if hasRoom {
			return d.queue.take(ctx)
		}
		<-ctx.Done()
		return nil
	}
}

func (d *dispatcher) state() isolate.State {
	return isolate.State{
		Time:       time.Now(),
		Slots:      d.limiter.slots(),
		RowsWait:   d.queue.hasRows(),
		IsDraining: d.isDraining,
	}
}

// drain says that no more rows are to be waited for.
func (d *dispatcher) drain() {
	d.queue.batcher.Drain()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isDraining = true
	d.interrupt()
}

// report also says whether the model has been calm, before the call's end and after.
func (d *dispatcher) report(c *call, outcome isolate.Outcome) (verdict isolate.Verdict[*task], isCalm bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	wasCalm := d.machine.IsCalm()
	verdict = d.machine.Report(c, outcome, d.state())
	d.replicas.noteProblem(c.Replica, d.machine.Problem(c.Replica))
	d.singles.Store(int64(d.machine.Singles()))
	d.limiter.keepSpareSlot(!d.machine.IsCalm())
	isCalm = wasCalm && d.machine.IsCalm()
	if !isCalm {
		d.interrupt()
	}
	return verdict, isCalm
}

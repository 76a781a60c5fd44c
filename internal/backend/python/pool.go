package python

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/model"
)

const (
	retryLaunch = time.Second
	// maxExceptions are allowed to a process while no call has succeeded.
	maxExceptions = 3
)

// pool has as many processes as there have been calls in flight at once.
type pool struct {
	launcher *launcher
	// ctx ends with the pool.
	ctx      context.Context
	cancel   context.CancelFunc
	starting sync.WaitGroup
	// goodCall is a small one that has succeeded.
	goodCall atomic.Pointer[[][]byte]

	mu   sync.Mutex
	idle []*process
	// processes counts those that are idle, busy or starting, and calls those that have one or wait.
	processes, calls int
	// changed is closed and replaced when a process becomes idle, ends, or fails to start.
	changed chan struct{}
	// launchErr is why a start has failed, until it is time to try again.
	launchErr error
}

func newPool(l *launcher, first *process) *pool {
	ctx, cancel := context.WithCancel(context.Background())
	return &pool{
		launcher:  l,
		ctx:       ctx,
		cancel:    cancel,
		idle:      []*process{first},
		processes: 1,
		changed:   make(chan struct{}),
	}
}

func (p *pool) call(ctx context.Context, r request, columns [][]byte) (answer, error) {
	p.update(func() { p.calls++ })
	defer p.update(func() { p.calls-- })
	taken, err := p.take(ctx)
	if err != nil {
		return answer{}, err
	}
	limit := p.launcher.maxReplyBytes
	if r.isPlanning() {
		limit = math.MaxInt
	}
	a, err := taken.call(ctx, r.message(columns), limit)
	isSound := err == nil
	if a.Traceback != "" {
		p.launcher.log.exception(a)
		isSound = isSound && p.stillWorks(ctx, taken)
	} else if err == nil && a.Error == "" && !r.isPlanning() {
		p.keepIfSmaller(columns)
	}
	if !isSound {
		taken.kill()
		p.update(func() {
			p.processes--
			p.launchIfShort()
		})
	} else {
		p.update(func() { p.idle = append(p.idle, taken) })
	}
	return a, err
}

// stillWorks tells whether an exception has left the model broken, as that of a lost device does.
func (p *pool) stillWorks(ctx context.Context, raised *process) bool {
	raised.exceptions++
	good := p.goodCall.Load()
	if good == nil {
		return raised.exceptions < maxExceptions
	}
	a, err := raised.call(ctx, scoreSome.message(*good), p.launcher.maxReplyBytes)
	return err == nil && a.Error == ""
}

func (p *pool) keepIfSmaller(columns [][]byte) {
	if good := p.goodCall.Load(); good != nil && sizeOf(*good) <= sizeOf(columns) {
		return
	}
	var copied [][]byte
	for _, column := range columns {
		copied = append(copied, bytes.Clone(column))
	}
	p.goodCall.Store(&copied)
}

func sizeOf(columns [][]byte) (size int) {
	for _, column := range columns {
		size += len(column)
	}
	return size
}

// update makes a change, and wakes the calls that wait.
func (p *pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// take waits for whichever process is free first. The wait is never a row's fault.
func (p *pool) take(ctx context.Context) (*process, error) {
	for {
		taken, changed, err := p.tryToTake()
		if taken != nil || err != nil {
			return taken, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: no Python process has loaded the model yet", model.ErrUnavailable)
		}
	}
}

func (p *pool) tryToTake() (_ *process, changed <-chan struct{}, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, nil, errors.New("the model is closed")
	}
	for len(p.idle) > 0 {
		last := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if !last.hasEnded() {
			return last, nil, nil
		}
		last.kill()
		p.processes--
	}
	if p.launchErr != nil && p.processes == 0 {
		return nil, nil, p.launchErr
	}
	p.launchIfShort()
	return nil, p.changed, nil
}

// launchIfShort makes do with the processes that there are, just after one has failed to start.
// The caller has the lock.
func (p *pool) launchIfShort() {
	if p.processes >= p.calls || p.launchErr != nil || p.ctx.Err() != nil {
		return
	}
	p.processes++
	p.starting.Go(func() {
		started, err := p.launcher.launchAnother(p.ctx)
		if err != nil && p.ctx.Err() == nil {
			p.launcher.log.failedStart(err)
		}
		p.update(func() { p.noteLaunch(started, err) })
	})
}

func (p *pool) noteLaunch(started *process, err error) {
	if err == nil {
		p.idle = append(p.idle, started)
		return
	}
	p.processes--
	p.launchErr = err
	time.AfterFunc(retryLaunch, func() { p.update(func() { p.launchErr = nil }) })
}

// close is for when no call is in flight.
func (p *pool) close() {
	p.update(p.cancel)
	p.starting.Wait()
	p.update(func() {
		for _, idle := range p.idle {
			idle.kill()
		}
		p.idle = nil
	})
}

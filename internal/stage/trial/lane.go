package trial

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/stage/scorer"
)

const (
	// workCost is the memory of a copy besides its rows.
	workCost = 8 << 10
	// tryEvery is how often a model that is late is given a work, to see whether it is back.
	tryEvery = 100 * time.Millisecond
	// checkEvery is how often the wait of the works is looked at.
	checkEvery   = 10 * time.Millisecond
	restartAfter = time.Second
)

// lane gives copies of works to a second model, of which nothing can be relied on.
type lane struct {
	role string
	// newScorer is called again after each failure.
	newScorer func(context.Context) (*scorer.Scorer, error)
	// wait bounds that for an answer. Zero waits for ever, and makes the model's failure the engine's.
	wait time.Duration
	// maxBytes bounds the copies that the model has.
	maxBytes int
	outage   *outage.Log

	mu sync.Mutex
	// current is nil while the model cannot be used.
	current *attempt
	// awaited has the oldest first. Some may be closed already.
	awaited      []*pendingCopy
	awaitedCount int
	// isLate holds from a missed deadline or a failure until an answer comes in time.
	isLate  bool
	lastTry time.Time
}

// attempt is one scorer, for as long as it works.
type attempt struct {
	*scorer.Scorer
	bytes int
}

// pendingCopy is one that the model has not answered.
type pendingCopy struct {
	sent time.Time
	// answer is nil once it has been called, or if nothing waits for it.
	answer func(scored *engine.Work)
}

// offer reports false if the work is not to wait. Otherwise it calls answer once, from any
// goroutine: with a copy that the model has finished, which is then the caller's, or with nil.
func (l *lane) offer(w *engine.Work, answer func(scored *engine.Work)) (isAwaited bool) {
	cost := w.Bytes + workCost
	e := &pendingCopy{sent: time.Now(), answer: answer}
	// Once it is admitted, the wait may end and the work be gone at any time.
	copied := w.Copy()
	a, isAwaited := l.admit(e, cost)
	if a == nil {
		copied.Discard()
		return false
	}
	a.Submit(context.Background(), copied, func(scored *engine.Work) { l.finish(a, e, cost, scored) })
	return isAwaited
}

// admit returns nil if the model is not to have the work.
func (l *lane) admit(e *pendingCopy, cost int) (_ *attempt, isAwaited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.current
	// A canary that keeps up is not passed over: the engine bounds the works that wait for it.
	mayPassOver := l.isLate || l.role == scores.Shadow && l.wait > 0
	isFull := a != nil && a.bytes > 0 && a.bytes+cost > l.maxBytes && mayPassOver
	if a == nil || isFull || l.isLate && e.sent.Sub(l.lastTry) < tryEvery {
		return nil, false
	}
	a.bytes += cost
	if l.isLate {
		l.lastTry = e.sent
		e.answer = nil
		return a, false
	}
	l.awaited = append(l.awaited, e)
	l.awaitedCount++
	return a, true
}

func (l *lane) finish(a *attempt, e *pendingCopy, cost int, scored *engine.Work) {
	l.mu.Lock()
	a.bytes -= cost
	// Rows that fail before any call say nothing of the model.
	isBack := l.isLate && scored.FailedRows < scored.Rows() && time.Since(e.sent) < l.wait
	l.isLate = l.isLate && !isBack
	answer := l.close(e)
	l.mu.Unlock()
	if isBack {
		l.outage.Succeed()
	}
	if answer == nil {
		scored.Discard()
		return
	}
	answer(scored)
}

// close needs the lock.
func (l *lane) close(e *pendingCopy) (answer func(*engine.Work)) {
	answer, e.answer = e.answer, nil
	if answer != nil {
		l.awaitedCount--
	}
	return answer
}

// expire ends the wait of the works that are overdue, and that of all if there is a problem.
func (l *lane) expire(problem error) {
	var answers []func(*engine.Work)
	l.mu.Lock()
	for len(l.awaited) > 0 {
		e := l.awaited[0]
		isOverdue := l.wait > 0 && time.Since(e.sent) >= l.wait
		if e.answer != nil && !isOverdue && problem == nil {
			break
		}
		if answer := l.close(e); answer != nil {
			answers = append(answers, answer)
		}
		l.awaited[0] = nil
		l.awaited = l.awaited[1:]
	}
	if problem == nil && len(answers) > 0 {
		problem = fmt.Errorf("no answer within %s", l.wait)
	}
	l.isLate = l.isLate || problem != nil
	l.mu.Unlock()
	if problem != nil {
		l.outage.Fail(problem)
	}
	for _, answer := range answers {
		answer(nil)
	}
}

// start makes a scorer, unless there is one.
func (l *lane) start(ctx context.Context) (*attempt, error) {
	if a := l.attempt(); a != nil {
		return a, nil
	}
	s, err := l.newScorer(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = &attempt{Scorer: s}
	return l.current, nil
}

// resume ends an outage without waiting for an answer.
func (l *lane) resume() {
	l.mu.Lock()
	l.isLate = false
	l.mu.Unlock()
	l.outage.Succeed()
}

func (l *lane) attempt() *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// run returns an error only if the lane waits for ever.
func (l *lane) run(ctx context.Context) error {
	// A model whose calls have failed may well open again. It is back only once it answers.
	haveCallsFailed := false
	for ctx.Err() == nil {
		a, err := l.start(ctx)
		if err == nil {
			if !haveCallsFailed {
				l.resume()
			}
			err = l.serve(ctx, a)
		}
		haveCallsFailed = a != nil
		if ctx.Err() != nil {
			break
		}
		if l.wait == 0 {
			return fmt.Errorf("the %s: %w", l.role, err)
		}
		l.mu.Lock()
		l.current = nil
		l.mu.Unlock()
		l.expire(err)
		outage.Sleep(ctx, restartAfter)
	}
	return nil //nolint:nilerr // The end of ctx is no fault.
}

// serve returns why the scorer has given up.
func (l *lane) serve(ctx context.Context, a *attempt) error {
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		a.Run(ctx, func(err error) {
			if err != nil {
				stop(err)
			}
		})
	})
	for outage.Sleep(ctx, checkEvery) {
		var problem error
		if l.wait > 0 {
			problem = a.Demand().Problem
		}
		l.expire(problem)
	}
	stop(nil)
	return context.Cause(ctx)
}

// demand is what the model wants, and how many works wait for it.
func (l *lane) demand() (rows, awaited int) {
	l.mu.Lock()
	a, awaited := l.current, l.awaitedCount
	l.mu.Unlock()
	if a == nil {
		return 0, awaited
	}
	return a.Demand().Rows, awaited
}

func (l *lane) drain() {
	if a := l.attempt(); a != nil {
		a.Drain()
	}
}

// warning says why the model is not in use, or is nil.
func (l *lane) warning() error {
	if _, err := l.outage.Current(); err != nil {
		return fmt.Errorf("the %s is away: %w", l.role, err)
	}
	return nil
}

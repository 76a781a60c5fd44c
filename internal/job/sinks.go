package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// Receiver is given a job's results in order, besides its file.
type Receiver interface {
	// Receive may keep the rows, but not change them.
	Receive(Rows) error
	// Finish comes after the last rows. It may count some as failed.
	Finish(*Summary) error
}

// Rows are some rows of a job's result.
type Rows struct {
	*result.Table
	// Before is how many rows of the input come before them.
	Before  int64
	Version string
	// Locate names one of them for people.
	Locate func(row int) string
}

// Sink is a built-in one.
type Sink interface {
	sinks.Sink
	sinks.Troubled
	jet.TableSink
	jet.Buffered
}

// toSinks is a Receiver that ends when all rows are durable.
type toSinks struct {
	sinks []Sink
	// began stands for the time of every row, so that a later job replaces this one's.
	began time.Time
	// ctx ends with the reason why the sinks cannot go on.
	ctx  context.Context
	stop context.CancelCauseFunc

	unanswered sync.WaitGroup
	mu         sync.Mutex
	refused    Summary
}

// ToSinks gives up on a sink that stores nothing for as long as patience, unless that is zero.
// It watches them until ctx ends.
func ToSinks(ctx context.Context, all []Sink, memory int, patience time.Duration) Receiver {
	t := &toSinks{sinks: all, began: time.Now()}
	t.ctx, t.stop = context.WithCancelCause(ctx)
	for _, sink := range all {
		sink.LimitMemory(memory / 8 / len(all))
		if patience > 0 {
			go t.watch(sink, patience)
		}
	}
	return t
}

func (t *toSinks) watch(sink Sink, patience time.Duration) {
	lastWell := time.Now()
	for outage.Sleep(t.ctx, time.Second) {
		problem := sink.Problem()
		if problem == nil {
			lastWell = time.Now()
		} else if time.Since(lastWell) >= patience {
			t.stop(fmt.Errorf("a sink has stored nothing for %s (%s): %w", patience, setting.GiveUpAfter, problem))
		}
	}
}

func (t *toSinks) Receive(rows Rows) error {
	r := sinks.Result{
		Kept:   rows.Kept,
		ID:     fmt.Sprint("job:", t.began.UnixMicro(), ":", rows.Before),
		Source: sinks.Source{Sequence: uint64(rows.Before) + 1, Time: t.began},
		Header: map[string][]string{wire.HeaderModelVersion: {rows.Version}},
	}
	// A row that several sinks refuse has failed once.
	counted := map[int]bool{}
	for _, sink := range t.sinks {
		t.unanswered.Add(1)
		sink.WriteTable(t.ctx, r, rows.Table, func(err error) {
			defer t.unanswered.Done()
			if refused, ok := errors.AsType[sinks.Refused](err); ok {
				t.count(refused, rows.Locate, counted)
			} else if err != nil {
				t.stop(fmt.Errorf("storing the rows from %s on: %w", rows.Locate(0), err))
			}
		})
	}
	return context.Cause(t.ctx)
}

func (t *toSinks) count(refused sinks.Refused, locate func(int) string, counted map[int]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, refusal := range refused {
		if !counted[refusal.Row] {
			counted[refusal.Row] = true
			t.refused.countFor("a sink refuses the row: "+refusal.Reason, locate(refusal.Row)).Rows++
			t.refused.Failed++
		}
	}
}

func (t *toSinks) Finish(summary *Summary) error {
	for _, sink := range t.sinks {
		sink.Flush()
	}
	answered := make(chan struct{})
	go func() {
		t.unanswered.Wait()
		close(answered)
	}()
	select {
	case <-answered:
	case <-t.ctx.Done():
	}
	if err := context.Cause(t.ctx); err != nil {
		return err
	}
	summary.Errors = append(summary.Errors, t.refused.Errors...)
	summary.Failed += t.refused.Failed
	summary.Scored -= t.refused.Failed
	return nil
}

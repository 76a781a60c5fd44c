// Package workers is a stage that has running workers score each chunk of a job, through the broker.
package workers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet/parts"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/wire"
)

// headerChunk is carried to the result, as wire.HeaderJob is.
const headerChunk = "Score-Chunk"

// Stage is an engine.Stage.
type Stage struct {
	// MaxMessage is the most bytes of a chunk.
	MaxMessage int

	js       jetstream.JetStream
	patience time.Duration
	log      *slog.Logger
	// id tells this run's messages from all others on the subjects.
	id    string
	route streams.Route

	publisher *publish.Publisher
	closers   []func()
	failed    chan error

	mu sync.Mutex
	// sent goes by the number of the chunk.
	sent map[string]*sentWork
	// heardAt is when the workers last answered, or the wait for them began.
	heardAt time.Time
}

type sentWork struct {
	work  *engine.Work
	done  func(*engine.Work)
	parts parts.Set
}

// Close stops listening.
func (r *Stage) Close() {
	for _, closer := range r.closers {
		closer()
	}
}

// Demand leaves the bound to the source: there may be any number of workers.
func (r *Stage) Demand() engine.Demand { return engine.Demand{Rows: math.MaxInt32, BatchRows: 1} }

// Drain implements engine.Stage.
func (r *Stage) Drain() {}

// Run implements engine.Stage.
func (r *Stage) Run(ctx context.Context, fail func(error)) {
	var watching sync.WaitGroup
	watching.Go(func() { fail(r.watchWorkers(ctx)) })
	select {
	case err := <-r.failed:
		fail(err)
	case <-ctx.Done():
	}
	watching.Wait()
}

func (r *Stage) watchWorkers(ctx context.Context) error {
	patience := r.patience
	for patience > 0 && outage.Sleep(ctx, 50*time.Millisecond) {
		r.mu.Lock()
		isOverdue := len(r.sent) > 0 && time.Since(r.heardAt) >= patience
		r.mu.Unlock()
		if isOverdue {
			return fmt.Errorf("no worker of %q has answered for %s (--give-up-after); see worker status",
				r.route.Name, patience)
		}
	}
	return nil
}

// Submit implements engine.Stage.
func (r *Stage) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	number := strconv.Itoa(fromfiles.ChunkOf(w).Number)
	header := nats.Header{wire.HeaderJob: {r.id}, headerChunk: {number}, jetstream.MsgIDHeader: {r.id + ":" + number}}
	msg := &nats.Msg{Subject: r.route.Input, Header: header, Data: w.Payload}

	r.mu.Lock()
	if len(r.sent) == 0 {
		r.heardAt = time.Now()
	}
	r.sent[number] = &sentWork{work: w, done: done}
	r.mu.Unlock()
	r.publisher.Publish(ctx, msg, r.failOn)
}

func (r *Stage) failOn(err error) {
	if err == nil {
		return
	}
	select {
	case r.failed <- err:
	default:
	}
}

// receive takes any message on the output subjects, and finishes the work that it completes.
func (r *Stage) receive(msg jetstream.Msg) {
	header := msg.Headers()
	// The result shows failed rows too.
	if header.Get(wire.HeaderJob) != r.id || header.Get(wire.HeaderFailed) == wire.FailedRows {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heardAt = time.Now()
	sent := r.sent[header.Get(headerChunk)]
	if sent == nil {
		return
	}
	if reason := header.Get(wire.HeaderError); reason != "" {
		sent.work.Reject(errors.New(reason))
	} else {
		whole := sent.parts.Add(msg)
		if whole == nil {
			return
		}
		if err := fillResult(sent.work, whole); err != nil {
			sent.work.Reject(fmt.Errorf("a message on %q: %w", r.route.Output, err))
		}
	}
	delete(r.sent, header.Get(headerChunk))
	sent.done(sent.work)
}

func fillResult(w *engine.Work, whole []jetstream.Msg) error {
	joined, err := parts.Join(whole)
	if err != nil {
		return err
	}
	if joined.Rows() != w.Rows() && !joined.IsDecoupled() {
		return fmt.Errorf("it has %d rows, not %d; if the workers skip some with --where, give --model",
			joined.Rows(), w.Rows())
	}
	w.Result = *joined
	w.FailedRows = joined.Failures().Count
	w.Version = whole[0].Headers().Get(wire.HeaderModelVersion)
	for _, part := range whole {
		if version := part.Headers().Get(wire.HeaderModelVersion); version != w.Version {
			return fmt.Errorf("its parts are of versions %q and %q; run the job again", w.Version, version)
		}
	}
	return nil
}

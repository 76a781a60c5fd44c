package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet/parts"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/pipeline"
)

// These are not Volley-* headers, so that workers carry them to the results.
const (
	headerJob   = "Score-Job"
	headerChunk = "Score-Chunk"
)

// remote is an engine.Stage that has workers score each chunk, through the broker.
type remote struct {
	js       jetstream.JetStream
	pipeline pipeline.Config
	log      *slog.Logger
	// id tells this run's messages from all others on the subjects.
	id    string
	route streams.Route

	publisher    *publish.Publisher
	deleteStream func()
	closers      []func()
	// ready is closed once someone reads the input.
	ready  chan struct{}
	failed chan error
	// status is nil unless the job runs a pipeline of its own.
	status atomic.Pointer[func() pipeline.Status]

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

func newRemote(config Config) *remote {
	return &remote{
		js:           config.Pipeline.JetStream,
		pipeline:     config.Pipeline,
		log:          config.Log,
		id:           nuid.Next(),
		deleteStream: func() {},
		ready:        make(chan struct{}),
		failed:       make(chan error, 1),
		sent:         map[string]*sentWork{},
	}
}

func (r *remote) close() {
	for _, closer := range r.closers {
		closer()
	}
	r.deleteStream()
}

// Demand leaves the bound to the source: there may be any number of workers.
func (r *remote) Demand() engine.Demand { return engine.Demand{Rows: math.MaxInt32, BatchRows: 1} }

func (r *remote) Drain() {}

func (r *remote) Run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	if r.pipeline.Model == nil {
		close(r.ready)
		running.Go(func() { fail(r.watchWorkers(ctx)) })
	} else {
		running.Go(func() { fail(r.runOwnPipeline(ctx)) })
	}
	select {
	case err := <-r.failed:
		fail(err)
	case <-ctx.Done():
	}
	running.Wait()
}

func (r *remote) watchWorkers(ctx context.Context) error {
	patience := r.pipeline.GiveUpAfter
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

func (r *remote) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	select {
	case <-r.ready:
	case <-ctx.Done():
		return
	}
	number := strconv.Itoa(chunkOf(w).number)
	header := nats.Header{headerJob: {r.id}, headerChunk: {number}, jetstream.MsgIDHeader: {r.id + ":" + number}}
	msg := &nats.Msg{Subject: r.route.Input, Header: header, Data: w.Payload}

	r.mu.Lock()
	if len(r.sent) == 0 {
		r.heardAt = time.Now()
	}
	r.sent[number] = &sentWork{work: w, done: done}
	r.mu.Unlock()
	r.publisher.Publish(ctx, msg, r.failOn)
}

func (r *remote) failOn(err error) {
	if err == nil {
		return
	}
	select {
	case r.failed <- err:
	default:
	}
}

// receive takes any message on the output subjects, and finishes the work that it completes.
func (r *remote) receive(msg jetstream.Msg) {
	header := msg.Headers()
	// The result shows failed rows too.
	if header.Get(headerJob) != r.id || header.Get(wire.HeaderFailed) == wire.FailedRows {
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
		return fmt.Errorf("it has %d rows; run the job again", joined.Rows())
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

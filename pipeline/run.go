// Package pipeline scores the Arrow messages of a JetStream consumer with a
// model, and acks each when its result is stored.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/sinks"
)

type rows = batcher.Range[*held]

type pipeline struct {
	Config
	spec model.Spec
	log  *slog.Logger

	// work ends when the pipeline stops for good. Draining comes before that.
	work  context.Context
	abort context.CancelCauseFunc
	tasks tasks

	consumer    *consumer
	window      *window
	ledger      *ledger
	codec       *arrowcodec.Codec
	batcher     *batcher.Batcher[*held]
	limiter     *limiter
	fleet       *fleet
	judge       judge
	ceiling     ceiling
	deadLetters *deadLetters
	// badInput and badHeaders keep a flood of bad messages to a line a minute.
	badInput, badHeaders *outage.Log
	metrics              *metrics
	tracer               *tracer
}

// Run scores messages until ctx ends. It then finishes or hands back the
// messages that it holds, and returns nil. Bad input and outages do not end it:
// an error means that someone has to change the set-up.
func Run(ctx context.Context, config Config) error {
	p, err := newPipeline(config)
	if err != nil {
		return err
	}
	p.work, p.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer p.abort(nil)
	var disconnect func()
	err = streams.Patiently(ctx, p.log, func() (err error) {
		disconnect, err = p.connect(ctx)
		return err
	})
	if err != nil {
		if ctx.Err() != nil {
			// Being told to stop while starting is no failure.
			return nil
		}
		return err
	}
	defer disconnect()
	return p.run(ctx)
}

// Check does what Run does before it reads a message, but creates nothing. It
// returns Run's warnings about existing streams. Without a JetStream, it vets
// the Config alone.
func Check(ctx context.Context, config Config) (warnings []string, err error) {
	p, err := newPipeline(config)
	if err != nil || config.JetStream == nil {
		return nil, err
	}
	return p.preflight(ctx)
}

func newPipeline(config Config) (*pipeline, error) {
	if config.Model == nil {
		return nil, errors.New("Config.Model is not set")
	}
	spec := config.Model.Spec()
	spec.Version = cmp.Or(spec.Version, "1")
	config, err := config.withDefaults(spec)
	if err != nil {
		return nil, err
	}
	p := &pipeline{Config: config, spec: spec, log: config.Logger}
	p.Columns.MaxMessageBytes = cmp.Or(p.Columns.MaxMessageBytes, p.Memory/8)
	if p.codec, err = arrowcodec.New(spec, p.Columns, p.log); err != nil {
		return nil, err
	}
	p.batcher = batcher.New[*held](batcher.Config{MaxRows: p.MaxBatchSize, MaxBytes: p.MaxBatchBytes, MaxDelay: p.MaxDelay})
	p.fleet = newFleet(p.Model, spec.Version, p.log)
	p.limiter = newLimiter(p.Concurrency, spec)
	p.badInput = outage.New(p.log.With("dead_letter", p.DeadLetter), "sending bad input to the dead letters", "")
	p.badHeaders = outage.New(p.log, "leaving a header of the input out of the result", "")
	return p, nil
}

// rowsWanted keeps a full batch waiting for each slot that frees up.
func (p *pipeline) rowsWanted() int {
	batches := p.limiter.slots() + 2
	if slices.ContainsFunc(p.spec.Inputs, func(in model.TensorSpec) bool { return !in.Sparse && slices.Contains(in.Shape, -1) }) {
		// Each shape has a batch of its own to fill.
		batches += 12
	}
	return max(32, batches*p.MaxBatchSize)
}

func (p *pipeline) preflight(ctx context.Context) ([]string, error) {
	needs := streams.Needs{Route: p.route(), AckWait: cmp.Or(p.AckWait, defaultAckWait), Pending: p.rowsWanted()}
	needs.Name = p.consumerName()
	return streams.Preflight(ctx, p.JetStream, needs, p.Consumer)
}

// connect sets up all that lives in JetStream.
func (p *pipeline) connect(ctx context.Context) (disconnect func(), err error) {
	if p.JetStream == nil {
		return nil, errors.New("Config.JetStream is not set")
	}
	warnings, err := p.preflight(ctx)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		p.log.Warn(warning)
	}
	if p.consumer, err = openConsumer(ctx, p.Config); err != nil {
		return nil, err
	}
	if p.deadLetters, err = openDeadLetters(ctx, p.Config); err != nil {
		return nil, err
	}
	if p.Output == "" {
		return p.deadLetters.Close, nil
	}
	var output *sinks.JetStream
	if _, err = streams.Ensure(ctx, p.JetStream, p.Output, p.Replicas); err == nil {
		output, err = sinks.NewJetStream(ctx, p.JetStream, p.Output, p.log)
	}
	if err != nil {
		p.deadLetters.Close()
		return nil, err
	}
	p.Sinks = append(slices.Clip(p.Sinks), output)
	return func() { output.Close(); p.deadLetters.Close() }, nil
}

func (p *pipeline) run(ctx context.Context) (err error) {
	p.ledger, p.tracer = newLedger(p.JetStream.Conn()), newTracer(p)
	p.window = newWindow(p.Memory/8, p.MaxBatchSize)
	if p.metrics, err = newMetrics(p); err != nil {
		return err
	}
	defer p.metrics.close()

	pulling, stopPulling := context.WithCancel(ctx)
	defer stopPulling()
	context.AfterFunc(p.work, stopPulling)
	arrivals := make(chan *held, maxHeld)
	p.tasks.start(func() { p.decode(arrivals) })
	p.tasks.start(p.keepAlive)
	p.tasks.start(func() { p.watch(stopPulling) })
	for index := range p.limiter.most {
		p.tasks.start((&slot{pipeline: p, index: index}).serve)
	}
	p.log.Info("scoring", "input", p.Input, "output", p.Output, "dead_letter", p.DeadLetter, "max_batch_size", p.MaxBatchSize)
	if p.Started != nil {
		p.Started(p.status)
	}

	context.AfterFunc(pulling, p.batcher.Drain)
	p.tasks.start(func() { p.limitDrain(pulling) })
	p.pull(pulling, arrivals)
	p.drain()
	p.abort(errStopped)
	p.tasks.wait()
	if count := p.ledger.handBack(); count > 0 {
		p.log.Info("handed unfinished messages back", "messages", count)
	}
	if err := context.Cause(p.work); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

var errStopped = errors.New("the pipeline has stopped")

func (p *pipeline) limitDrain(pulling context.Context) {
	<-pulling.Done()
	sleep(p.work, p.DrainTimeout)
	p.abort(errStopped)
}

// drain does not wait out an outage, as another worker may have better luck.
func (p *pipeline) drain() {
	for p.ledger.count() > 0 && p.work.Err() == nil {
		if lasted, _ := p.fleet.outage(); lasted > time.Second {
			return
		}
		if scoring, _ := p.window.stages(); scoring == 0 {
			p.flush()
		}
		sleep(p.work, 10*time.Millisecond)
	}
}

func (p *pipeline) flush() {
	for _, sink := range p.Sinks {
		sink.Flush()
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// tasks is a wait group that ignores work offered after the wait has begun,
// which a sink's late answer can be.
type tasks struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (t *tasks) start(task func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.running.Go(task)
	}
}

func (t *tasks) wait() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.running.Wait()
}

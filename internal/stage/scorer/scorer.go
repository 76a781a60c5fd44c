// Package scorer is one model as a stage of the engine. It binds a work's columns,
// batches its rows with others, calls the model, and finds the rows at fault when
// a call fails. It knows no broker.
package scorer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/stage/scorer/pace"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

const (
	// maxInProcess bounds the works that wait for a model in process, which gains
	// little from larger batches.
	maxInProcess = 1024
	// spareShapes is the batches kept filling for a model whose rows differ in shape.
	spareShapes = 12
)

// rows is some rows of one work.
type rows = batcher.Range[*task]

// Config describes a scorer.
type Config struct {
	*plan.Plan
	Model model.Model
	// HasRequests says that some rows will be waited for.
	HasRequests bool
	// Sample, if set, submits a work from further down the input, as engine.Engine.Sample does.
	Sample func(context.Context)
	// Logger and Metrics are required.
	Logger  *slog.Logger
	Metrics *metrics.Set
}

// Scorer is an engine.Stage.
type Scorer struct {
	config Config
	spec   model.Spec

	queue      *queue
	caller     *caller
	dispatcher *dispatcher
	witnesses  *witnesses
	limiter    *limiter
	replicas   *replicas
	batchCap   *batchCap
	pacer      *pace.Pacer
	// adopted is the schema of the last result that Adopt has made.
	adopted atomic.Pointer[table.Schema]
}

// New starts nothing.
func New(config Config) *Scorer {
	spec := config.Spec
	codec := arrowcodec.New(config.Codec, config.Logger)
	// A model in process has no cache.
	var seen *seenCalls
	if spec.Runs != model.InProcess {
		seen = newSeenCalls()
	}

	s := &Scorer{config: config, spec: spec}
	s.witnesses = &witnesses{
		askForSample: config.Sample,
		seen:         seen,
		maxRows:      config.MaxBatchSize,
		maxBytes:     config.MaxBatchBytes,
	}
	if spec.Takes != model.Tensors {
		// Rows of Arrow cannot be joined into new probes.
		s.witnesses.seen = nil
	}
	s.pacer = pace.New(config.RequestsPerMinute, config.TokensPerMinute, config.Logger)
	s.queue = newQueue(codec, config, spec, s.witnesses)
	s.limiter = newLimiter(config.Concurrency, spec, config.HasRequests)
	s.replicas = newReplicas(config.Model, spec.Version, config.Logger)
	s.replicas.mayGiveUp = config.GiveUpAfter > 0
	s.batchCap = newBatchCap(s.queue.batcher, s.queue.callMemory.maxTensorBytes())
	s.dispatcher = newDispatcher(config, seen != nil, s.queue, s.limiter, s.replicas)
	s.caller = &caller{
		codec:    codec,
		replicas: s.replicas,
		meters:   newMeters(config, codec, s.limiter),
		tracer:   newTracer(config.Name, spec.Name),
		seen:     seen,
		version:  spec.Version,
		timeout:  config.Timeout,

		log:        config.Logger,
		warnOfHang: rate.Sometimes{Interval: time.Minute},
	}
	return s
}

// Spec is the model's.
func (s *Scorer) Spec() model.Spec { return s.spec }

// Outputs are the model's columns in a result. They are nil until a model that declares none has answered.
func (s *Scorer) Outputs() []*table.Field { return s.queue.codec.Outputs() }

// Warning tells of a long pause, or is nil.
func (s *Scorer) Warning() error { return s.pacer.Warning() }

// Usage adds up that of all replies.
func (s *Scorer) Usage() figures.Usage { return s.caller.meters.usage() }

// Version is that of the model's last reply.
func (s *Scorer) Version() string { return s.replicas.version() }

// Submit implements engine.Stage.
func (s *Scorer) Submit(_ context.Context, w *engine.Work, done func(*engine.Work)) {
	s.queue.submit(w, done)
}

// Drain implements engine.Stage.
func (s *Scorer) Drain() { s.dispatcher.drain() }

// Demand keeps a full batch waiting for each slot that frees up.
func (s *Scorer) Demand() engine.Demand {
	batches := s.limiter.slots() + 2
	if slices.ContainsFunc(s.spec.Inputs, variesInShape) || s.spec.CountTokens != nil {
		batches += spareShapes
	}
	batchRows := min(s.config.MaxBatchSize, s.queue.callMemory.growth.maxRows())
	demand := engine.Demand{
		Rows:      max(32, batches*batchRows) + int(s.dispatcher.singles.Load()),
		BatchRows: batchRows,
	}
	demand.Stalled, demand.Problem = s.replicas.outage()
	if s.spec.Runs == model.InProcess {
		demand.MaxWorks = maxInProcess
	}
	return demand
}

func variesInShape(input model.TensorSpec) bool {
	return !input.Sparse && slices.Contains(input.Shape, -1)
}

// Run calls the model until ctx ends. It fails when no call can succeed.
func (s *Scorer) Run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	for index := range s.limiter.most {
		running.Go(func() { fail(s.newSlot(index).serve(ctx)) })
	}
	fail(s.watch(ctx))
	running.Wait()
}

func (s *Scorer) watch(ctx context.Context) error {
	patience := s.config.GiveUpAfter
	for outage.Sleep(ctx, time.Second) {
		lasted, err := s.replicas.outage()
		if patience > 0 && lasted >= patience {
			return fmt.Errorf("the model has not answered a call for %s (%s): %w", patience, setting.GiveUpAfter, err)
		}
		if lasted >= time.Second && s.replicas.isHopeless(err) {
			return err
		}
		s.batchCap.relax()
	}
	return nil
}

func (s *Scorer) newSlot(index int) *slot {
	return &slot{
		index:      index,
		dispatcher: s.dispatcher,
		queue:      s.queue,
		caller:     s.caller,
		witnesses:  s.witnesses,
		limiter:    s.limiter,
		batchCap:   s.batchCap,
		pacer:      s.pacer,
		callMemory: s.queue.callMemory,
	}
}

// Plan is the one that it runs.
func (s *Scorer) Plan() *plan.Plan { return s.config.Plan }

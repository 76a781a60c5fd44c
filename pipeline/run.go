// Package pipeline scores the Arrow or JSON messages of a JetStream consumer with
// a model, and acks each when its result is stored.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/lease"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/scorer"
	"github.com/volley-inference/volley/internal/stages"
	"github.com/volley-inference/volley/internal/trial"
	"github.com/volley-inference/volley/model"
)

// idleCheck is how often a pipeline that runs UntilIdle looks at its backlog.
const idleCheck = 100 * time.Millisecond

const bucketGrace = 3 * time.Second

// pipeline is a JetStream source, the stages and the sinks, wired to the engine.
type pipeline struct {
	config  Config
	metrics *metrics.Set
	// finish makes the pipeline drain and return.
	finish func()

	source *jet.Source
	stages *stages.Stages
	// scorer is the main model's.
	scorer *scorer.Scorer
	output *jet.Output
	engine *engine.Engine
}

// Run scores messages until ctx ends. It then finishes or hands back the
// messages that it holds, and returns nil. Bad input and outages do not end it:
// an error means that someone has to change the set-up.
func Run(ctx context.Context, config Config) error {
	config, err := config.withDefaults()
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()

	var p *pipeline
	err = streams.Patiently(ctx, config.Logger, func() error {
		p = &pipeline{config: config, metrics: metrics.NewSet(config.Name), finish: finish}
		return p.open(ctx)
	})
	if err != nil && ctx.Err() != nil {
		// Being told to stop while starting is no failure.
		return nil
	}
	if err != nil {
		return err
	}
	defer p.output.Close()
	return p.run(ctx)
}

// Check does what Run does before it reads a message, but creates nothing. It
// returns Run's warnings about existing streams. Without a JetStream, it vets
// the Config alone.
func Check(ctx context.Context, config Config) (warnings []string, err error) {
	config, err = config.withDefaults()
	if err != nil {
		return nil, err
	}
	all, err := stages.New(ctx, config.forStages(metrics.Discard()))
	if err != nil || config.JetStream == nil {
		return nil, err
	}
	if err := all.CheckStores(ctx); err != nil {
		return nil, err
	}
	warnings, err = preflight(ctx, config, all.Models.Main)
	if err != nil {
		return warnings, err
	}
	return warnings, streams.CheckCreation(ctx, config.JetStream, config.route())
}

func preflight(ctx context.Context, config Config, stage *scorer.Scorer) (warnings []string, err error) {
	needs := streams.Needs{
		Route:   config.route(),
		AckWait: cmp.Or(config.AckWait, jet.DefaultAckWait),
		Pending: stage.Demand().Rows,
	}
	needs.Name = config.forSource().ConsumerName()
	return streams.Preflight(ctx, config.JetStream, needs, config.Consumer)
}

// open makes all parts, and what they need in JetStream.
func (p *pipeline) open(ctx context.Context) error {
	if p.config.JetStream == nil {
		return errors.New("Config.JetStream is not set")
	}
	if err := p.openStages(ctx); err != nil {
		return err
	}
	warnings, err := preflight(ctx, p.config, p.scorer)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		p.config.Logger.Warn(warning)
	}
	if err := p.openSource(ctx); err != nil {
		return err
	}
	p.output, err = jet.OpenOutput(ctx, jet.OutputConfig{
		Config:  p.config.forJet(),
		Sinks:   p.config.Sinks,
		Format:  message.Format(p.config.OutputFormat),
		Memory:  p.scorer.Config().Memory,
		Model:   p.config.Model.Spec().Name,
		Version: p.scorer.Version,
	})
	if err != nil {
		return err
	}
	p.engine = engine.New(engine.Config{
		Source:       p.source,
		Stages:       p.stages.All(),
		Output:       p.output,
		Memory:       p.scorer.Config().Memory,
		DrainTimeout: p.config.DrainTimeout,
		Metrics:      p.metrics,
	})
	return nil
}

func (p *pipeline) openStages(ctx context.Context) (err error) {
	config := p.config.forStages(p.metrics)
	models := &config.Models
	models.Main.Sample = func(ctx context.Context) { p.engine.Sample(ctx) }
	models.Main.Model, err = p.guard(ctx, models.Main.Model)
	if err != nil {
		return err
	}
	models.Shadow.Open = p.guarded(models.Shadow.Open)
	models.Canary.Open = p.guarded(models.Canary.Open)
	p.stages, err = stages.New(ctx, config)
	if err != nil {
		return err
	}
	p.scorer = p.stages.Models.Main
	return p.checkStores(ctx)
}

func (p *pipeline) guard(ctx context.Context, m model.Model) (model.Model, error) {
	return lease.GuardIfExclusive(ctx, p.config.JetStream, p.config.Replicas, m)
}

func (p *pipeline) guarded(open trial.Open) trial.Open {
	if open == nil {
		return nil
	}
	return func(ctx context.Context) (model.Model, error) {
		m, err := open(ctx)
		if err != nil {
			return nil, err
		}
		return p.guard(ctx, m)
	}
}

// checkStores gives a pipeline that starts beside this one the time to create a bucket.
func (p *pipeline) checkStores(ctx context.Context) error {
	for began := time.Now(); ; outage.Sleep(ctx, idleCheck) {
		err := p.stages.CheckStores(ctx)
		if !errors.Is(err, jetstream.ErrBucketNotFound) || time.Since(began) > bucketGrace {
			return err
		}
	}
}

func (p *pipeline) openSource(ctx context.Context) (err error) {
	config := p.config.forSource()
	config.MaxMessageBytes = p.scorer.Config().Columns.MaxMessageBytes
	config.Expected = p.scorer.ExpectedKeys()
	config.Flush = func() { p.output.Flush() }
	config.Finish = p.finish
	if versioned, ok := p.config.Model.(jet.WantsRecent); ok {
		config.Recent = versioned.Recent()
	}
	p.source, err = jet.OpenSource(ctx, config)
	return err
}

func (p *pipeline) run(ctx context.Context) error {
	p.declareMetrics()
	stopMetrics, err := p.metrics.Start()
	if err != nil {
		return err
	}
	defer stopMetrics()

	config := p.config
	config.Logger.Info("scoring", "input", config.Input, "output", config.Output, "dead_letter", config.DeadLetter,
		"max_batch_size", p.scorer.Config().MaxBatchSize)
	if config.Started != nil {
		config.Started(p.status)
	}

	var watching sync.WaitGroup
	if config.UntilIdle {
		watching.Go(func() { p.finishWhenIdle(ctx) })
	}
	err = p.engine.Run(ctx)
	p.finish()
	watching.Wait()
	return err
}

func (p *pipeline) finishWhenIdle(ctx context.Context) {
	for outage.Sleep(ctx, idleCheck) {
		undelivered, unacked, err := p.source.Backlog(ctx)
		switch {
		case err != nil, undelivered > 0:
			// The source reports a broker that is away.
		case unacked == 0:
			p.finish()
		case p.engine.Progress().Scoring == 0:
			// A sink need not wait for its file to fill.
			p.output.Flush()
		}
	}
}

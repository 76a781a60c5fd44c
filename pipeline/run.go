// Package pipeline scores the Arrow messages of a JetStream consumer with a
// model, and acks each when its result is stored.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/lease"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/scorer"
)

// idleCheck is how often a pipeline that runs UntilIdle looks at its backlog.
const idleCheck = 100 * time.Millisecond

// pipeline is a JetStream source, a scorer and the sinks, wired to the engine.
type pipeline struct {
	config  Config
	metrics *metrics.Set
	// finish makes the pipeline drain and return.
	finish func()

	source *jet.Source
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
	stage, err := scorer.New(config.forScorer(metrics.NewSet(config.Name)))
	if err != nil || config.JetStream == nil {
		return nil, err
	}
	warnings, err = preflight(ctx, config, stage)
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
	if err := p.openScorer(ctx); err != nil {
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
		Memory:  p.scorer.Config().Memory,
		Model:   p.config.Model.Spec().Name,
		Version: p.scorer.Version,
	})
	if err != nil {
		return err
	}
	p.engine = engine.New(engine.Config{
		Source:       p.source,
		Stages:       []engine.Stage{p.scorer},
		Output:       p.output,
		Memory:       p.scorer.Config().Memory,
		DrainTimeout: p.config.DrainTimeout,
		Metrics:      p.metrics,
	})
	return nil
}

func (p *pipeline) openScorer(ctx context.Context) (err error) {
	config := p.config.forScorer(p.metrics)
	config.Sample = func(ctx context.Context) { p.engine.Sample(ctx) }
	config.Model, err = lease.GuardIfExclusive(ctx, p.config.JetStream, p.config.Replicas, config.Model)
	if err != nil {
		return err
	}
	p.scorer, err = scorer.New(config)
	return err
}

func (p *pipeline) openSource(ctx context.Context) (err error) {
	config := p.config.forSource()
	config.MaxMessageBytes = p.scorer.Config().Columns.MaxMessageBytes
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

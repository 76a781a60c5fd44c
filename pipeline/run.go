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
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/toroutes"
	"github.com/volley-inference/volley/internal/output/tostream"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/source/fromrequests"
	"github.com/volley-inference/volley/internal/source/fromstream"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/stage/scorer"
)

// idleCheck is how often a pipeline that runs UntilIdle looks at its backlog.
const idleCheck = 100 * time.Millisecond

const bucketGrace = 3 * time.Second

// pipeline is a JetStream source, the stages and the sinks, wired to the engine.
type pipeline struct {
	config  Config
	plan    *plan.Plan
	metrics *metrics.Set
	// finish makes the pipeline drain and return.
	finish func()
	began  time.Time

	source *fromstream.Source
	stages *stage.Stages
	// scorer is the main model's.
	scorer *scorer.Scorer
	drift  *drift.Watch
	output *tostream.Output
	engine *engine.Engine
	// Either may be nil.
	routes   *toroutes.Routes
	requests *fromrequests.Server
}

// Run scores messages until ctx ends. It then finishes or hands back the
// messages that it holds, and returns nil. Bad input and outages do not end it:
// an error means that someone has to change the set-up.
func Run(ctx context.Context, config Config) error {
	config, err := config.withDefaults()
	if err != nil {
		return err
	}
	planned, err := config.newPlan()
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()

	var p *pipeline
	err = streams.Patiently(ctx, config.Logger, func() error {
		p = &pipeline{config: config, plan: planned, metrics: metrics.NewSet(config.Name), finish: finish}
		return p.open(ctx)
	})
	if err != nil && ctx.Err() != nil {
		// Being told to stop while starting is no failure.
		return nil
	}
	if err != nil {
		return err
	}
	defer p.close()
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
	planned, err := config.newPlan()
	if err != nil {
		return nil, err
	}
	all, err := stage.New(ctx, planned, config.parts())
	if err != nil || config.JetStream == nil {
		return nil, err
	}
	if err := all.Check(ctx); err != nil {
		return nil, err
	}
	warnings, err = preflight(ctx, config, all.Models.Main)
	if err != nil {
		return warnings, err
	}
	return warnings, streams.CheckCreation(ctx, config.JetStream, config.route())
}

func preflight(ctx context.Context, config Config, main *scorer.Scorer) (warnings []string, err error) {
	needs := streams.Needs{
		Route:   config.route(),
		AckWait: cmp.Or(config.AckWait, fromstream.DefaultAckWait),
		Pending: main.Demand().Rows,
		Routes:  main.Plan().Computed.RoutePatterns(),
	}
	if config.Serve != "" {
		if err := fromrequests.Check(ctx, config.JetStream, config.Serve); err != nil {
			return nil, err
		}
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
	if err := p.openOutput(ctx); err != nil {
		p.close()
		return err
	}
	if p.config.Serve != "" {
		p.requests = p.newServer()
	}
	p.engine = engine.New(engine.Config{
		Source:       p.source,
		Stages:       p.stages.All(),
		Output:       p.output,
		MaxBytes:     p.plan.Shares.Received,
		DrainTimeout: p.config.DrainTimeout,
		Metrics:      p.metrics,
	})
	return nil
}

func (p *pipeline) openStages(ctx context.Context) (err error) {
	p.drift = drift.NewWatch(p.config.Baseline, p.config.MaxDrift, p.metrics)
	parts, err := p.config.parts().TakingTurns(ctx, p.config.Replicas)
	if err != nil {
		return err
	}
	parts.Logger = p.config.Logger
	parts.Metrics = p.metrics
	parts.Drift = p.drift
	parts.Sample = func(ctx context.Context) { p.engine.Sample(ctx) }
	p.stages, err = stage.New(ctx, p.plan, parts)
	if err != nil {
		return err
	}
	p.scorer = p.stages.Models.Main
	if err := p.checkStores(ctx); err != nil {
		return err
	}
	return p.drift.Start(ctx)
}

// checkStores gives a pipeline that starts beside this one the time to create a bucket.
func (p *pipeline) checkStores(ctx context.Context) error {
	for began := time.Now(); ; outage.Sleep(ctx, idleCheck) {
		err := p.stages.Check(ctx)
		if !errors.Is(err, jetstream.ErrBucketNotFound) || time.Since(began) > bucketGrace {
			return err
		}
	}
}

func (p *pipeline) openSource(ctx context.Context) (err error) {
	config := p.config.forSource()
	config.MaxMessageBytes = p.plan.Columns.MaxMessageBytes
	config.Flush = func() { p.output.Flush() }
	config.Finish = p.finish
	config.Lost = func(ctx context.Context, loss streams.Loss) error { return p.output.StoreLoss(ctx, loss) }
	if versioned, ok := p.config.Model.(fromstream.WantsRecent); ok {
		config.Recent = versioned.Recent()
	}
	p.source, err = fromstream.Open(ctx, config)
	return err
}

func (p *pipeline) openOutput(ctx context.Context) (err error) {
	shares := p.plan.Shares
	if patterns := p.plan.Computed.RoutePatterns(); len(patterns) > 0 {
		shares.Output /= 2
		if p.routes, err = toroutes.Open(ctx, p.config.forJet(), patterns, shares.Output); err != nil {
			return err
		}
	}
	p.output, err = tostream.Open(ctx, tostream.Config{
		Config:  p.config.forJet(),
		Sinks:   p.config.Sinks,
		Routes:  p.routes,
		Format:  message.Format(p.config.OutputFormat),
		Shares:  shares,
		Model:   p.config.Model.Spec().Name,
		Version: p.scorer.Version,
	})
	return err
}

func (p *pipeline) newServer() *fromrequests.Server {
	return fromrequests.New(fromrequests.Config{
		Config:          p.config.forJet(),
		Subject:         p.config.Serve,
		Deadline:        p.config.Deadline,
		Stages:          p.stages.All(),
		Format:          message.Format(p.config.OutputFormat),
		Model:           cmp.Or(p.config.Model.Spec().Name, p.config.Name),
		MaxMessageBytes: p.plan.Columns.MaxMessageBytes,
		MaxBytes:        p.plan.Shares.Source / 2,
		Metrics:         p.metrics,
	})
}

func (p *pipeline) close() {
	if p.routes != nil {
		p.routes.Close()
	}
	if p.output != nil {
		p.output.Close()
	}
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
		"max_batch_size", p.plan.MaxBatchSize)
	p.began = time.Now()
	p.source.Audit(ctx)
	// The engine drains only once the last request has had its reply.
	pulling, drain := context.WithCancel(context.WithoutCancel(ctx))
	defer drain()
	stopServing := func() {}
	if p.requests != nil {
		if stopServing, err = p.requests.Start(pulling); err != nil {
			return err
		}
	}
	if config.Started != nil {
		config.Started(p.status)
	}

	var watching sync.WaitGroup
	watching.Go(func() {
		<-ctx.Done()
		stopServing()
		drain()
	})
	watching.Go(func() { p.drift.Run(ctx) })
	if config.UntilIdle {
		watching.Go(func() { p.finishWhenIdle(ctx) })
	}
	err = p.engine.Run(pulling)
	p.finish()
	watching.Wait()
	p.source.Audit(ctx)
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

// Package stage starts the steps of a plan, for a stream, a job and a trial alike. Each kind of
// step has a package below this one.
package stage

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet/lease"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/stage/compute"
	"github.com/volley-inference/volley/internal/stage/lookup"
	"github.com/volley-inference/volley/internal/stage/lookup/stores"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/internal/stage/trial"
	"github.com/volley-inference/volley/internal/stage/window"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// Step is a stage that comes before the models.
type Step interface {
	engine.Stage
	// Name is for people, and holds no secret.
	Name() string
	// Check finds settings that are wrong. Something that is only away is no error.
	Check(context.Context) error
	// Fits finds a sample of which it would fail every row.
	Fits(sample *table.Table) error
	// Report adds its figures.
	Report(*figures.Figures)
}

// kinds lists the steps, in the order in which a row meets them.
var kinds = []func(*plan.Plan, Parts) ([]Step, error){
	windows,
	lookups,
	derivation,
}

// Parts are what a plan is run with.
type Parts struct {
	Model model.Model
	// Either may be nil.
	Shadow, Canary trial.Open
	// JetStream is needed only for a bucket.
	JetStream jetstream.JetStream
	// Earlier is needed only for windows. Without it, each work is the first.
	Earlier window.Input
	// Drift is for a stream.
	Drift *drift.Watch
	// These are scorer.Config's.
	Sample      func(context.Context)
	HasRequests bool
	// Without a Logger or Metrics, nothing is logged or reported.
	Logger  *slog.Logger
	Metrics *metrics.Set
}

// Stages run once.
type Stages struct {
	Steps  []Step
	Models *trial.Stage
	// Select is around the Models, or nil.
	Select *compute.Select
}

// New reaches no store.
func New(ctx context.Context, p *plan.Plan, parts Parts) (s *Stages, err error) {
	parts.Logger = cmp.Or(parts.Logger, slog.New(slog.DiscardHandler))
	parts.Metrics = cmp.Or(parts.Metrics, metrics.Discard())
	s = &Stages{}
	for _, newSteps := range kinds {
		steps, err := newSteps(p, parts)
		if err != nil {
			return nil, err
		}
		s.Steps = append(s.Steps, steps...)
	}
	main := scorer.Config{
		Plan:        p,
		Model:       parts.Model,
		Sample:      parts.Sample,
		HasRequests: parts.HasRequests,
		Logger:      parts.Logger,
		Metrics:     parts.Metrics,
	}
	models := trial.Config{Main: main, Shadow: parts.Shadow, Canary: parts.Canary, Drift: parts.Drift}
	s.Models, err = trial.New(ctx, models)
	if p.Computed.Selection != nil {
		s.Select = compute.NewSelect(p, s.Models, parts.Shadow != nil)
	}
	return s, err
}

func windows(p *plan.Plan, parts Parts) ([]Step, error) {
	if p.Computed.Windows == nil {
		return nil, nil
	}
	return []Step{window.New(p, parts.Earlier, parts.Metrics)}, nil
}

func derivation(p *plan.Plan, _ Parts) ([]Step, error) {
	if p.Computed.Rest == nil {
		return nil, nil
	}
	return []Step{compute.NewDerive(p.Computed.Rest, p.Columns.MaxMessageBytes)}, nil
}

func lookups(p *plan.Plan, parts Parts) (steps []Step, err error) {
	for i, store := range p.Stores {
		c := lookup.Config{
			Store:       store,
			MaxBytes:    p.Columns.MaxMessageBytes,
			CacheBytes:  p.Shares.Caches / len(p.Stores),
			GiveUpAfter: p.GiveUpAfter,
			Logger:      parts.Logger,
			Metrics:     parts.Metrics,
		}
		if err := stores.Choose(&c, parts.JetStream); err != nil {
			return nil, plan.Mistake{Err: fmt.Errorf("%s number %d: %w", setting.Lookup, i+1, err)}
		}
		if slices.ContainsFunc(steps, func(other Step) bool { return other.Name() == "lookup "+c.Name }) {
			c.Name += fmt.Sprintf(" (%d)", i+1)
		}
		if key := p.Computed.Keys[i]; key != nil {
			steps = append(steps, compute.NewDerive(key, c.MaxBytes))
		}
		steps = append(steps, lookup.New(c))
	}
	return steps, nil
}

// All are for the engine.
func (s *Stages) All() (all []engine.Stage) {
	for _, step := range s.Steps {
		all = append(all, step)
	}
	return append(all, s.Last())
}

// Last gives the result of rows that have passed the Steps.
func (s *Stages) Last() engine.Stage {
	if s.Select != nil {
		return s.Select
	}
	return s.Models
}

// Explain takes a sample that has passed the Steps. It finds what would fail every row, but for the main model.
func (s *Stages) Explain(sample *table.Table) error {
	if s.Select == nil {
		return s.Models.Explain(sample)
	}
	return cmp.Or(s.Select.Fits(sample), s.Models.Explain(sample))
}

// Check finds a step whose settings are wrong.
func (s *Stages) Check(ctx context.Context) error {
	for _, step := range s.Steps {
		if err := step.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Prepare gives a sample as the models would get it.
func (s *Stages) Prepare(ctx context.Context, sample *table.Table) (*table.Table, error) {
	for _, step := range s.Steps {
		if err := step.Fits(sample); err != nil {
			return nil, err
		}
		works, err := engine.Try(ctx, []engine.Stage{step}, []*table.Table{sample})
		if err != nil {
			return nil, err
		}
		if err := works[0].Err; err != nil {
			return nil, err
		}
		sample = &works[0].Table
	}
	return sample, nil
}

// Figures may be called at any time.
func (s *Stages) Figures() *figures.Figures {
	all := &figures.Figures{Models: s.Models.Figures(), Usage: s.Models.Main.Usage()}
	for _, step := range s.Steps {
		step.Report(all)
	}
	return all
}

// TakingTurns has all workers on the broker take turns at a model that can serve only one call at a time.
func (p Parts) TakingTurns(ctx context.Context, replicas int) (_ Parts, err error) {
	if p.JetStream == nil {
		return p, nil
	}
	guarded := func(open trial.Open) trial.Open {
		if open == nil {
			return nil
		}
		return func(ctx context.Context) (model.Model, error) {
			m, err := open(ctx)
			if err != nil {
				return nil, err
			}
			return lease.GuardIfExclusive(ctx, p.JetStream, replicas, m)
		}
	}
	p.Shadow = guarded(p.Shadow)
	p.Canary = guarded(p.Canary)
	p.Model, err = lease.GuardIfExclusive(ctx, p.JetStream, replicas, p.Model)
	return p, err
}

// Package trial is a pipeline's model as a stage, with those that are tried beside it: a shadow,
// whose scores are added to every result, and a canary, which takes over a share of the works.
package trial

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/internal/table"
)

// Stage is an engine.Stage.
type Stage struct {
	Main  *scorer.Scorer
	watch *scores.Watch
	drift *drift.Watch
	// Either may be nil.
	shadow *shadow
	canary *canary
	lanes  []*lane
}

// New checks the config against the models. A shadow or canary that is away is no error.
func New(ctx context.Context, config Config) (s *Stage, err error) {
	s = &Stage{watch: scores.NewWatch(scores.Main, config.Main.Metrics), drift: config.Drift}
	s.Main = scorer.New(config.Main)
	if config.Shadow != nil {
		s.shadow = newShadow(config, s.Main)
		s.lanes = append(s.lanes, s.shadow.lane)
	}
	if config.Canary != nil {
		s.canary = newCanary(config, s.Main)
		s.lanes = append(s.lanes, s.canary.lane)
	}
	for _, l := range s.lanes {
		if err := l.startIfThere(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Submit implements engine.Stage.
func (s *Stage) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	if w.IsSample {
		s.Main.Submit(ctx, w, done)
		return
	}
	w.IsUnwatched = s.drift != nil && !s.drift.Wants(w.Rows())
	if s.shadow != nil {
		done = s.shadow.start(w, done)
	}
	byMain := func(w *engine.Work) {
		if w.Err == nil {
			s.watch.Note(&w.Result, w.Rows()-w.FailedRows, w.Version, w.Received)
		}
		if w.Err == nil && s.drift != nil && !w.IsUnwatched {
			s.drift.Note(&w.Result, w.Version)
		}
		done(w)
	}
	if s.canary != nil && !w.IsRequest {
		w.Role = scores.Main
		if s.canary.take(w, done, func() { s.Main.Submit(ctx, w, byMain) }) {
			return
		}
	}
	s.Main.Submit(ctx, w, byMain)
}

// Demand is the main model's. Works that wait for another take none of its room.
func (s *Stage) Demand() engine.Demand {
	demand := s.Main.Demand()
	for _, l := range s.lanes {
		rows, awaited := l.demand()
		demand.Parked += awaited
		if l.role == scores.Canary {
			demand.Rows += rows
		}
	}
	return demand
}

// Drain implements engine.Stage.
func (s *Stage) Drain() {
	s.Main.Drain()
	for _, l := range s.lanes {
		l.drain()
	}
}

// Run implements engine.Stage.
func (s *Stage) Run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	for _, l := range s.lanes {
		running.Go(func() { fail(l.run(ctx)) })
	}
	s.Main.Run(ctx, fail)
	running.Wait()
}

// Warning says what is wrong though the main model works, or is nil.
func (s *Stage) Warning() error {
	own := s.Main.Warning()
	warnings := []error{own}
	for _, l := range s.lanes {
		warnings = append(warnings, l.warning())
		if a := l.attempt(); a != nil && own == nil {
			if warning := a.Warning(); warning != nil {
				warnings = append(warnings, fmt.Errorf("the %s: %w", l.role, warning))
			}
		}
	}
	return errors.Join(warnings...)
}

// Figures may be called at any time.
func (s *Stage) Figures() []figures.Model {
	all := []figures.Model{s.watch.Figures()}
	if s.shadow != nil {
		all = append(all, s.shadow.watch.Figures())
	}
	if s.canary != nil {
		all = append(all, s.canary.watch.Figures())
	}
	return all
}

// Explain finds a sample on which the shadow or the canary would fail every row.
func (s *Stage) Explain(sample *table.Table) error {
	for _, l := range s.lanes {
		a := l.attempt()
		if a == nil {
			return l.warning()
		}
		explanation := a.Plan().Codec.Explain(sample)
		if explanation.Problem != nil {
			return fmt.Errorf("the %s: %w", l.role, explanation.Problem)
		}
	}
	return nil
}

package pipeline

import (
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
)

// Status is how a running pipeline is doing.
type Status struct {
	// ModelVersion is that of the last reply.
	ModelVersion string
	// Scored and Failed count the rows stored since the start. One that a sink has
	// refused is Failed.
	Scored, Failed int64
	// Skipped counts those for which Where was not true.
	Skipped int64
	// DeadLetters counts those stored since the start. A message that is unreadable has no rows.
	DeadLetters int64
	// Unreadable counts those messages.
	Unreadable int64
	// Loss tells of the latest input that the broker has removed unscored since the start, or is nil.
	Loss error
	// Scoring and Storing count the messages that wait for the model, and for the sinks.
	Scoring, Storing int
	// Problem says whether the broker, the model, a lookup or a sink is away, or is nil.
	Problem error
	// Warning says what is wrong though nothing is away, or is nil: most recent rows
	// fail, a feature has drifted or turned all null, a shadow or canary is not in use,
	// or a part of the input is not being read.
	Warning error

	// Figures are what worker status shows of the scores and the lookups.
	Figures figures.Figures
}

// component is something that a pipeline depends on.
type component struct {
	label, name string
	problem     error
}

func (p *pipeline) components() []component {
	all := []component{
		{"broker", "the broker", p.source.Problem()},
		{"model", "the model", p.scorer.Demand().Problem},
		{"sinks", "a sink", p.output.Problem()},
	}
	for _, step := range p.stages.Steps {
		// One that wants no rows at hand waits for nothing.
		if demand := step.Demand(); demand.Rows > 0 {
			all = append(all, component{step.Name(), step.Name(), demand.Problem})
		}
	}
	return all
}

func (p *pipeline) status() Status {
	var problems []error
	for _, c := range p.components() {
		if c.problem != nil {
			problems = append(problems, fmt.Errorf("%s is away: %w", c.name, c.problem))
		}
	}
	progress := p.engine.Progress()
	var loss error
	if latest := p.source.Loss(); latest.Noticed.After(p.began) {
		loss = latest
	}
	all := p.stages.Figures()
	all.Drift = drift.ByName(p.drift.Compare())
	return Status{
		Loss:         loss,
		Unreadable:   progress.Unreadable,
		ModelVersion: p.scorer.Version(),
		Scored:       progress.Scored,
		Failed:       progress.Failed,
		Skipped:      progress.Skipped,
		DeadLetters:  p.output.DeadLetters(),
		Scoring:      progress.Scoring,
		Storing:      progress.Storing,
		Problem:      errors.Join(problems...),
		Warning:      errors.Join(p.source.Warning(), p.engine.Warning(), p.stages.Models.Warning(), p.drift.Warning()),
		Figures:      *all,
	}
}

func (p *pipeline) declareMetrics() {
	p.source.DeclareMetrics(p.metrics)
	p.output.DeclareMetrics(p.metrics)
	p.metrics.Up(func(report metrics.Report) {
		for _, c := range p.components() {
			if c.problem == nil {
				report(1, "component", c.label)
			} else {
				report(0, "component", c.label)
			}
		}
	})
}

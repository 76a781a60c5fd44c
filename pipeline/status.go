package pipeline

import (
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/figures"
	"github.com/volley-inference/volley/internal/metrics"
)

// Status is how a running pipeline is doing.
type Status struct {
	// ModelVersion is that of the last reply.
	ModelVersion string
	// Scored and Failed count the rows stored since the start. One that a sink has
	// refused is Failed.
	Scored, Failed int64
	// DeadLetters counts those stored since the start. A message that is unreadable
	// has no rows, and shows only here.
	DeadLetters int64
	// Scoring and Storing count the messages that wait for the model, and for the sinks.
	Scoring, Storing int
	// Problem says whether the broker, the model, a lookup or a sink is away, or is nil.
	Problem error
	// Warning says what is wrong though nothing is away, or is nil: most recent rows
	// fail, a feature has stopped coming, a shadow or canary is not in use, or a part of the
	// input is not being read.
	Warning error

	figures *figures.Figures
}

func init() {
	figures.Of = func(status any) *figures.Figures { return status.(Status).figures }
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
	for _, l := range p.stages.Lookups {
		all = append(all, component{"lookup " + l.Name(), "lookup " + l.Name(), l.Demand().Problem})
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
	return Status{
		ModelVersion: p.scorer.Version(),
		Scored:       progress.Scored,
		Failed:       progress.Failed,
		DeadLetters:  p.output.DeadLetters(),
		Scoring:      progress.Scoring,
		Storing:      progress.Storing,
		Problem:      errors.Join(problems...),
		Warning:      errors.Join(p.source.Warning(), p.engine.Warning(), p.stages.Models.Warning()),
		figures:      p.stages.Figures(),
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

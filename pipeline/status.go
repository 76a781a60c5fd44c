package pipeline

import (
	"errors"
	"fmt"

	"github.com/volley-inference/volley/sinks"
)

// Status is how a running pipeline is doing.
type Status struct {
	// ModelVersion is that of the last reply.
	ModelVersion string
	// Scored and Failed count rows since the start.
	Scored, Failed int64
	// Scoring and Storing count the messages that wait for the model, and for the sinks.
	Scoring, Storing int
	// Problem says whether the broker, the model or a sink is away, or is nil.
	Problem error
}

func (p *pipeline) status() Status {
	scoring, storing := p.window.stages()
	return Status{
		ModelVersion: p.fleet.version(), Scored: p.metrics.scored.Load(), Failed: p.metrics.failed.Load(),
		Scoring: scoring, Storing: storing, Problem: errors.Join(p.brokerProblem(), p.modelProblem(), p.sinkProblem()),
	}
}

func (p *pipeline) brokerProblem() error {
	if !p.JetStream.Conn().IsConnected() {
		return errors.New("the broker is away: not connected")
	}
	if _, err := p.consumer.outage.Current(); err != nil {
		return fmt.Errorf("the broker is away: %w", err)
	}
	return nil
}

func (p *pipeline) modelProblem() error {
	if _, err := p.fleet.outage(); err != nil {
		return fmt.Errorf("the model is away: %w", err)
	}
	return nil
}

func (p *pipeline) sinkProblem() error {
	_, err := p.deadLetters.Outage.Current()
	for _, sink := range p.Sinks {
		if troubled, ok := sink.(sinks.Troubled); ok && err == nil {
			err = troubled.Problem()
		}
	}
	if err != nil {
		return fmt.Errorf("a sink is away: %w", err)
	}
	return nil
}

package pipeline

import (
	"errors"
	"fmt"
)

// Status is how a running pipeline is doing.
type Status struct {
	// ModelVersion is that of the last reply.
	ModelVersion string
	// Scored and Failed count rows since the start.
	Scored, Failed int64
	// Held is the number of messages that are not yet acked.
	Held int
	// Problem says whether the broker or the model is away, or is nil.
	Problem error
}

func (p *pipeline) status() Status {
	return Status{
		ModelVersion: p.fleet.version(), Scored: p.metrics.scored.Load(), Failed: p.metrics.failed.Load(),
		Held: p.ledger.count(), Problem: errors.Join(p.brokerProblem(), p.modelProblem()),
	}
}

func (p *pipeline) brokerProblem() error {
	if !p.JetStream.Conn().IsConnected() {
		return errors.New("the broker is away: not connected")
	}
	if _, err := p.consumer.trouble.Current(); err != nil {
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

package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/model"
)

// Config describes the models.
type Config struct {
	Main scorer.Config
	// Either may be nil.
	Shadow, Canary Open
	// Drift, if set, is shown some of the main model's results.
	Drift *drift.Watch
}

// Open is tried again after any failure, and gives the same model each time.
type Open = func(context.Context) (model.Model, error)

// newLane has vet see the model before it is used.
func newLane(role string, open Open, wait time.Duration, main scorer.Config, vet func(*scorer.Scorer) error) *lane {
	log := main.Logger.With("role", role)
	newScorer := func(ctx context.Context) (*scorer.Scorer, error) {
		m, err := open(ctx)
		if err != nil {
			return nil, err
		}
		own, err := main.Beside(m.Spec(), wait)
		if err != nil {
			return nil, err
		}
		s := scorer.New(scorer.Config{Plan: own, Model: m, Logger: log, Metrics: metrics.Discard()})
		return s, vet(s)
	}
	return &lane{
		role:      role,
		newScorer: newScorer,
		wait:      wait,
		maxBytes:  main.Shares.Copies,
		outage:    outage.New(log, "going on without the "+role, "the "+role+" is in use again"),
	}
}

func (l *lane) startIfThere(ctx context.Context) error {
	_, err := l.start(ctx)
	if errors.Is(err, model.ErrUnavailable) && l.wait > 0 {
		l.outage.Fail(err)
	} else if err != nil {
		return fmt.Errorf("the %s: %w", l.role, err)
	}
	return nil
}

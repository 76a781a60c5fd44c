// Package stages puts together what a row goes through, for a stream and for a job alike: the
// lookups, and then the models.
package stages

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/figures"
	"github.com/volley-inference/volley/internal/lookup"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/trial"
)

// Config describes the stages.
type Config struct {
	Models trial.Config
	// Lookups are addresses. JetStream is needed only for a bucket.
	Lookups   []string
	JetStream jetstream.JetStream
}

// Stages are in the order in which a row meets them.
type Stages struct {
	Lookups []*lookup.Lookup
	Models  *trial.Stage
}

// New checks the config, and reaches no store.
func New(ctx context.Context, config Config) (*Stages, error) {
	models, err := trial.New(ctx, config.Models)
	if err != nil {
		return nil, err
	}
	s := &Stages{Models: models}
	main := models.Main.Config()
	isTaken := map[string]bool{}
	for i, text := range config.Lookups {
		c, err := parseLookup(text, config.JetStream)
		if err != nil {
			return nil, fmt.Errorf("%s number %d: %w", setting.Lookup, i+1, err)
		}
		if isTaken[c.Name] {
			c.Name += fmt.Sprintf(" (%d)", i+1)
		}
		isTaken[c.Name] = true
		c.Expected = models.Main.ExpectedKeys()
		c.MaxBytes = main.Columns.MaxMessageBytes
		c.CacheBytes = main.Memory / 8 / len(config.Lookups)
		c.GiveUpAfter = main.GiveUpAfter
		c.Logger = main.Logger
		c.Metrics = main.Metrics
		s.Lookups = append(s.Lookups, lookup.New(c))
	}
	return s, nil
}

// All are for the engine.
func (s *Stages) All() (all []engine.Stage) {
	for _, l := range s.Lookups {
		all = append(all, l)
	}
	return append(all, s.Models)
}

// CheckStores finds a lookup whose settings are wrong. One that is away is no error.
func (s *Stages) CheckStores(ctx context.Context) error {
	for _, l := range s.Lookups {
		if err := l.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Join adds the columns of all lookups to a sample.
func (s *Stages) Join(ctx context.Context, t *table.Table) error {
	for _, l := range s.Lookups {
		if err := l.Join(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// Figures may be called at any time.
func (s *Stages) Figures() *figures.Figures {
	all := &figures.Figures{Models: s.Models.Figures(), Usage: s.Models.Main.Usage()}
	for _, l := range s.Lookups {
		all.Lookups = append(all.Lookups, l.Figures())
	}
	return all
}

package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/scorer"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// stuckAfter is how long a second model may fail before the rows that it holds are dropped. They may
// be what it fails on.
const stuckAfter = 20 * time.Second

// Config describes the models.
type Config struct {
	Main           scorer.Config
	Shadow, Canary Second
	// CanaryShare is from 0 to 1.
	CanaryShare float64
}

// Open is tried again after any failure, and gives the same model each time.
type Open func(context.Context) (model.Model, error)

// Second is a shadow or a canary. There is none if Open is nil.
type Second struct {
	Open Open
	// Wait is how long a work waits for the model. Zero is for ever.
	Wait time.Duration
}

// newLane has vet see the model before it is used.
func newLane(role string, second Second, main scorer.Config, vet func(*scorer.Scorer) error) *lane {
	log := main.Logger.With("role", role)
	newScorer := func(ctx context.Context) (*scorer.Scorer, error) {
		m, err := second.Open(ctx)
		if err != nil {
			return nil, err
		}
		config := configFor(m, main)
		config.Logger = log
		if second.Wait > 0 {
			config.GiveUpAfter = stuckAfter
		}
		s, err := scorer.New(config)
		if err != nil {
			return nil, err
		}
		return s, vet(s)
	}
	return &lane{
		role:      role,
		newScorer: newScorer,
		wait:      second.Wait,
		maxBytes:  main.Memory / 16,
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

// configFor gives a second model those of the main one's settings that suit it.
func configFor(m model.Model, main scorer.Config) scorer.Config {
	spec := m.Spec()
	within := func(wanted, limit int) int { return min(wanted, cmp.Or(limit, wanted)) }
	return scorer.Config{
		Name:         main.Name,
		Model:        m,
		Columns:      ColumnsFor(spec, main.Columns),
		MaxDelay:     main.MaxDelay,
		MaxBatchSize: within(main.ChosenBatchSize, spec.MaxBatchSize),
		Concurrency:  within(main.Concurrency, spec.MaxConcurrency),
		Timeout:      main.Timeout,
		Memory:       max(main.Memory/2, scorer.MinMemory),
		GiveUpAfter:  main.GiveUpAfter,
		Metrics:      metrics.Discard(),
	}
}

// ColumnsFor leaves out the settings of features and outputs that only the main model has.
func ColumnsFor(spec model.Spec, main arrowcodec.Config) arrowcodec.Config {
	columns := main
	if len(spec.Outputs) > 0 {
		columns.Rename = maps.Clone(main.Rename)
		maps.DeleteFunc(columns.Rename, func(name, _ string) bool {
			return !slices.ContainsFunc(spec.Outputs, func(output model.TensorSpec) bool { return output.Name == name })
		})
	}
	if len(spec.Inputs) == 0 {
		return columns
	}
	columns.Keep = []string{}
	isKnown := map[string]bool{}
	for _, name := range main.Features {
		isKnown[table.FoldName(name)] = true
	}
	for _, input := range spec.Inputs {
		isKnown[table.FoldName(input.Name)] = true
		for _, column := range main.Inputs[input.Name].Columns {
			isKnown[table.FoldName(column)] = true
		}
		for _, feature := range input.Features {
			isKnown[table.FoldName(feature.Name)] = true
		}
	}
	columns.Inputs = maps.Clone(main.Inputs)
	isUnknown := func(name string, _ arrowcodec.Input) bool { return !isKnown[table.FoldName(name)] }
	maps.DeleteFunc(columns.Inputs, isUnknown)
	return columns
}

package scorer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/model"
)

const (
	// DefaultMemory is what a zero Memory stands for.
	DefaultMemory = 512 << 20
	// MinMemory is the least that a pipeline can work in.
	MinMemory      = 32 << 20
	maxConcurrency = 1024
)

// Config describes a scorer. The fields that pipeline.Config has too are
// documented there, with their defaults.
type Config struct {
	// Name is the pipeline's.
	Name    string
	Model   model.Model
	Columns arrowcodec.Config

	MaxBatchSize, MaxBatchBytes int
	MaxDelay                    time.Duration
	Concurrency                 int
	Timeout                     time.Duration
	Memory                      int
	GiveUpAfter                 time.Duration

	RequestsPerMinute, TokensPerMinute int

	// ChosenBatchSize is the MaxBatchSize from before the defaults.
	ChosenBatchSize int

	// Sample, if set, submits a work from further down the input, as engine.Engine.Sample does.
	Sample func(context.Context)

	// Logger and Metrics are required.
	Logger  *slog.Logger
	Metrics *metrics.Set
}

func (c Config) check(spec model.Spec) error {
	switch {
	case min(c.MaxBatchSize, c.MaxBatchBytes, c.Concurrency, c.Memory, c.RequestsPerMinute, c.TokensPerMinute) < 0,
		min(c.MaxDelay, c.Timeout, c.GiveUpAfter) < 0:
		return errors.New("a size, count or duration in the pipeline's config is negative")
	case spec.MaxBatchSize > 0 && c.MaxBatchSize > spec.MaxBatchSize:
		return fmt.Errorf("%s is %d, but the model takes at most %d rows in a call; lower it, or leave it out",
			setting.MaxBatchSize, c.MaxBatchSize, spec.MaxBatchSize)
	case spec.MaxConcurrency > 0 && c.Concurrency > spec.MaxConcurrency:
		return fmt.Errorf("%s is %d, but the model is only safe with %d; lower it, or leave it out",
			setting.Concurrency, c.Concurrency, spec.MaxConcurrency)
	case c.Concurrency > maxConcurrency:
		return fmt.Errorf("%s is %d, and the limit is %d", setting.Concurrency, c.Concurrency, maxConcurrency)
	case c.Memory > 0 && c.Memory < MinMemory:
		return fmt.Errorf("%s is %d bytes; give %d MiB or more", setting.Memory, c.Memory, MinMemory>>20)
	}
	return nil
}

func (c Config) withDefaults(spec model.Spec) Config {
	c.Memory = cmp.Or(c.Memory, DefaultMemory)
	c.ChosenBatchSize = c.MaxBatchSize
	c.MaxBatchSize = cmp.Or(c.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, 256)
	modelsBatchBytes := cmp.Or(spec.MaxBatchBytes, 16<<20)
	c.MaxBatchBytes = cmp.Or(c.MaxBatchBytes, min(modelsBatchBytes, c.Memory/16))
	c.MaxDelay = cmp.Or(c.MaxDelay, time.Millisecond)
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.Columns.MaxMessageBytes = cmp.Or(c.Columns.MaxMessageBytes, c.Memory/8)
	return c
}

package service

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/output/tosinks/named"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/model"
)

// Setup is the settings of one pipeline, and the ways to open what they name.
type Setup struct {
	config.Settings
	Log *slog.Logger
	// Named are the Sinks, once ParseSinks has read them.
	Named named.List
	IsJob bool
}

// Connect reaches --nats, or else the broker that a worker run starts.
func (s Setup) Connect() (*broker.Broker, error) {
	if s.Remote.URL == "" {
		return broker.Join(s.Embedded, s.Remote, s.Log)
	}
	return broker.Connect(s.Remote, s.Log)
}

// ConnectIfAsked reaches --nats. Without it, the broker is nil.
func (s Setup) ConnectIfAsked() (*broker.Broker, error) {
	if s.Remote.URL != "" {
		return s.Connect()
	}
	if s.Remote != (broker.Remote{}) {
		return nil, config.Usage("the --nats-* settings need --nats; the embedded broker takes only --broker-auth")
	}
	return nil, nil
}

// NoPatience makes OpenModel try only once.
const NoPatience = time.Nanosecond

// OpenModel sets the pipeline's model, which the caller closes. It waits for a
// server that is away for as long as patience, or without end if that is zero.
func (s *Setup) OpenModel(ctx context.Context, patience time.Duration) (backend.Model, error) {
	return s.openModel(ctx, patience, s.newWaitLog())
}

func (s *Setup) openModel(ctx context.Context, patience time.Duration, waiting *outage.Log) (backend.Model, error) {
	if s.Model == "" {
		return nil, config.Usage("name the model with --model, or with model: in the config")
	}
	s.Backend.MaxReplyBytes = s.Pipeline.Settings().Divide().Reply()
	s.Backend.Categorized = categorized(s.Pipeline.Columns.Inputs)
	s.Backend.Processes = s.Pipeline.Concurrency
	s.Backend.IsRowByRow = s.Pipeline.MaxBatchSize == 1
	s.Backend.Text.IsPair = len(s.Pipeline.Columns.Features) == 2 && s.Backend.OpenAI.Prompt == "" ||
		len(s.Pipeline.Columns.Inputs[plan.TextInput].Columns) == 2
	if len(s.Backend.Added.Add) > 0 {
		s.Backend.Added.Features = s.Pipeline.Columns.Features
	}
	began := time.Now()
	tryToOpen := func() (backend.Model, error) {
		opened, err := backend.Open(ctx, s.Model, s.Backend, s.Log)
		hasGivenUp := patience > 0 && time.Since(began) >= patience
		if !errors.Is(err, model.ErrUnavailable) || hasGivenUp {
			return opened, backoff.Permanent(err)
		}
		waiting.Fail(err)
		return nil, err
	}
	opened, err := backoff.RetryWithData(tryToOpen, backoff.WithContext(outage.Backoff(), ctx))
	if err != nil {
		return nil, err
	}
	waiting.Succeed()
	if err := s.checkAllAreUsed(opened); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	s.Pipeline.Model = opened
	return opened, nil
}

// checkAllAreUsed lets a setting pass that may be meant for the shadow or the canary.
func (s Setup) checkAllAreUsed(opened backend.Model) error {
	if s.Shadow != "" || s.Canary != "" {
		return nil
	}
	return backend.CheckAllAreUsed(s.Model, opened, s.Backend)
}

// categorized names the features whose categories the user gives.
func categorized(inputs map[string]arrowcodec.Input) []string {
	hasNone := func(name string) bool { return inputs[name].Categories == nil }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inputs)), hasNone)
}

func (s Setup) newWaitLog() *outage.Log {
	return outage.New(s.Log, "waiting for the model's server", "the model's server answers")
}

// ReadOptions say how the user's files are written.
func (s Setup) ReadOptions() format.ReadOptions {
	decimal := map[string]string{"point": cells.Point, "comma": cells.Comma}[s.Decimal]
	return format.ReadOptions{
		Encoding:    s.Encoding,
		Decimal:     decimal,
		Escapes:     s.Escapes,
		ColumnNames: s.ColumnNames,
		Log:         s.Log,
	}
}

// ParseSinks gives the pipeline sinks that are not yet open.
func (s *Setup) ParseSinks() (err error) {
	s.Named, err = named.Parse(s.Sinks, named.Options{Replicas: s.Pipeline.Replicas, IsJob: s.IsJob, Log: s.Log})
	if err != nil {
		return config.Usage("%w", err)
	}
	s.Pipeline.Sinks = s.Named.Sinks()
	return nil
}

// JobInput comes after the models and the broker have been opened.
func (s Setup) JobInput(sources []files.Source) job.Input {
	p := s.Pipeline
	in := job.Input{Sources: sources, Read: s.ReadOptions(), Settings: p.Settings()}
	in.Parts = stage.Parts{
		Model:     p.Model,
		Shadow:    p.OpenShadow,
		Canary:    p.OpenCanary,
		JetStream: p.JetStream,
		Logger:    s.Log,
	}
	if p.Model != nil {
		in.Spec = p.Model.Spec()
	}
	return in
}

package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/term"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/lease"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/model"
)

// setup is the settings of one pipeline, and the ways to open what they name.
type setup struct {
	config.Settings
	log *slog.Logger
}

func loadAll(flags *config.Flags) ([]setup, error) {
	all, err := flags.Load()
	if err != nil {
		return nil, err
	}
	log := newLogger(all[0])
	setups := make([]setup, len(all))
	for i, settings := range all {
		settings.Pipeline.Logger = log
		setups[i] = setup{settings, log}
	}
	return setups, nil
}

func loadOne(flags *config.Flags) (setup, error) {
	all, err := loadAll(flags)
	if err != nil {
		return setup{}, err
	}
	if len(all) > 1 {
		return setup{}, config.Usage("the config has %d pipelines; choose one with --name", len(all))
	}
	return all[0], nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newLogger(settings config.Settings) *slog.Logger {
	var level slog.Level
	// The settings allow only names that parse.
	_ = level.UnmarshalText([]byte(settings.LogLevel))
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "json" || settings.LogFormat == "auto" && !isTerminal(os.Stderr) {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	options.ReplaceAttr = func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.String(a.Key, a.Value.Time().Format("15:04:05"))
		}
		return a
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// connect reaches --nats, or else the broker that a worker run starts.
func (s setup) connect() (*broker.Broker, error) {
	s.Remote.URL = cmp.Or(s.Remote.URL, s.Embedded.Listen)
	return broker.Connect(s.Remote, s.log)
}

// connectOrStart reaches --nats, or else starts a broker.
func (s setup) connectOrStart(embedded broker.Embedded) (*broker.Broker, error) {
	switch {
	case s.Remote.URL != "":
		return s.connect()
	case s.Remote != broker.Remote{}:
		return nil, config.Usage("the --nats-* settings need --nats; the embedded broker has no credentials or TLS")
	}
	return broker.Start(embedded, s.log)
}

// openModel sets the pipeline's model, which the caller closes. It waits for a
// server that is away for as long as patience, if that is positive, or without end.
func (s *setup) openModel(ctx context.Context, patience time.Duration, waiting *outage.Log) (backend.Model, error) {
	if s.Model == "" {
		return nil, config.Usage("name the model with --model, or with model: in the config")
	}
	s.Backend.MaxReplyBytes = s.Pipeline.Memory / 8
	inputs := s.Pipeline.Columns.Inputs
	s.Backend.Categorized = slices.DeleteFunc(slices.Sorted(maps.Keys(inputs)), func(name string) bool { return inputs[name].Categories == nil })
	began := time.Now()
	opened, err := backoff.RetryWithData(func() (backend.Model, error) {
		opened, err := backend.Open(ctx, s.Model, s.Backend, s.log)
		if !errors.Is(err, model.ErrUnavailable) || patience > 0 && time.Since(began) >= patience {
			return opened, backoff.Permanent(err)
		}
		waiting.Fail(err)
		return nil, err
	}, backoff.WithContext(outage.Backoff(), ctx))
	if err == nil {
		waiting.Succeed()
		s.Pipeline.Model = opened
	}
	return opened, err
}

func (s setup) newWaitLog() *outage.Log {
	return outage.New(s.log, "waiting for the model's server", "the model's server answers")
}

// attach gives the pipeline its broker, through which it may have to take turns at the model.
func (s *setup) attach(ctx context.Context, b *broker.Broker) error {
	s.Pipeline.JetStream = b.JetStream
	exclusive, ok := s.Pipeline.Model.(backend.Exclusive)
	if !ok {
		return nil
	}
	guarded, err := lease.Guard(ctx, b, s.Pipeline.Replicas, exclusive.LockName(), s.Pipeline.Model)
	if err == nil {
		s.Pipeline.Model = guarded
	}
	return err
}

func (s setup) readOptions() format.ReadOptions {
	decimal := map[string]string{"point": cells.Point, "comma": cells.Comma}[s.Decimal]
	return format.ReadOptions{Encoding: s.Encoding, Decimal: decimal, Log: s.log}
}

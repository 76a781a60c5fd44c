package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/address"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/jsonl"
	"github.com/volley-inference/volley/sinks/keyvalue"
	"github.com/volley-inference/volley/sinks/parquet"
	"github.com/volley-inference/volley/sinks/postgres"
)

// builtInSink is what every sink that can be named does.
type builtInSink interface {
	sinks.Closer
	sinks.Troubled
	jet.TableSink
	jet.Buffered
	// Try says why it could not store such a result, and stores nothing.
	Try(context.Context, sinks.Result) error
}

// namedSink is one --sink. It is read with the settings, and opened once there is a broker.
type namedSink struct {
	builtInSink
	kind string
	open func(context.Context, jetstream.JetStream) (sinks.Closer, error)
}

// Problem implements sinks.Troubled.
func (n *namedSink) Problem() error {
	if err := n.builtInSink.Problem(); err != nil {
		return fmt.Errorf("%s: %w", n.kind, err)
	}
	return nil
}

func (n *namedSink) try(ctx context.Context, r sinks.Result) error {
	if err := n.Try(ctx, r); err != nil {
		return fmt.Errorf("%s: %w", n.kind, err)
	}
	return nil
}

// parseSink never quotes the text, which may hold a password.
func (s Setup) parseSink(text string) (*namedSink, error) {
	a, err := address.Parse(text)
	if err != nil {
		return nil, err
	}
	n := &namedSink{kind: a.Kind}
	switch a.Kind {
	case "stdout":
		n.open = func(context.Context, jetstream.JetStream) (sinks.Closer, error) {
			return jsonl.New(os.Stdout, s.Log), nil
		}
	case "parquet":
		c := parquet.Config{Folder: a.Place, Logger: s.Log}
		err = errors.Join(address.TakeParsed(a, "roll_size", config.ParseSize, &c.RollSize),
			address.TakeParsed(a, "roll_age", config.ParseDuration, &c.RollAge))
		n.open = func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) { return parquet.Open(ctx, c) }
	case "kv":
		c := keyvalue.Config{
			Bucket:   a.Bucket(),
			Key:      a.TakeKey(),
			Replicas: s.Pipeline.Replicas,
			Logger:   s.Log,
		}
		n.open = func(ctx context.Context, js jetstream.JetStream) (sink sinks.Closer, err error) {
			if js == nil {
				return nil, errors.New("a bucket needs a server; give --nats")
			}
			c.JetStream = js
			err = streams.Patiently(ctx, s.Log, func() error { sink, err = keyvalue.Open(ctx, c); return err })
			return sink, err
		}
	case "postgres", "postgresql":
		c := postgres.Config{Key: a.TakeKey(), Vector: a.Take("vector"), Logger: s.Log}
		c.Schema, c.Table = a.TakeTable()
		c.URL = a.TakeRest()
		n.open = func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) { return postgres.Open(ctx, c) }
	default:
		return nil, errors.New("it does not start with parquet:, postgres://, kv: or stdout")
	}
	return n, cmp.Or(a.CheckAllTaken(), err)
}

// ParseSinks gives the pipeline sinks that are not yet open.
func (s *Setup) ParseSinks() error {
	for i, text := range s.Sinks {
		sink, err := s.parseSink(text)
		if err != nil {
			return config.Usage("--sink number %d: %w", i+1, err)
		}
		s.Pipeline.Sinks = append(s.Pipeline.Sinks, sink)
	}
	return nil
}

func (s Setup) openSinks(ctx context.Context) error {
	for _, sink := range s.Pipeline.Sinks {
		n := sink.(*namedSink)
		opened, err := n.open(ctx, s.Pipeline.JetStream)
		if err != nil {
			return fmt.Errorf("--sink %s: %w", n.kind, err)
		}
		n.builtInSink = opened.(builtInSink)
	}
	return nil
}

func (s Setup) closeSinks() {
	for _, sink := range s.Pipeline.Sinks {
		if n := sink.(*namedSink); n.builtInSink != nil {
			n.Close()
		}
	}
}

// OpenSinksForJob comes after ParseSinks. The receiver is nil if there is no sink.
func (s Setup) OpenSinksForJob(ctx context.Context) (_ job.Receiver, closeAll func(), _ error) {
	if len(s.Pipeline.Sinks) == 0 {
		return nil, func() {}, nil
	}
	if err := s.openSinks(ctx); err != nil {
		s.closeSinks()
		return nil, nil, err
	}
	var opened []job.Sink
	for _, sink := range s.Pipeline.Sinks {
		opened = append(opened, sink.(*namedSink))
	}
	return job.ToSinks(ctx, opened, s.Pipeline.Memory, s.Pipeline.GiveUpAfter), s.closeSinks, nil
}

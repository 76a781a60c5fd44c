package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/errtext"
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
	address, query, _ := strings.Cut(text, "?")
	kind, place, _ := strings.Cut(address, ":")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("write its options as ?NAME=VALUE&NAME=VALUE, and percent-encode special characters")
	}
	var known []string
	take := func(name string) string {
		defer options.Del(name)
		known = append(known, name)
		return strings.Join(options[name], ",")
	}
	takeKey := func() []string { return strings.FieldsFunc(take("key"), func(r rune) bool { return r == ',' }) }
	n := &namedSink{kind: kind}
	switch kind {
	case "stdout":
		n.open = func(context.Context, jetstream.JetStream) (sinks.Closer, error) {
			return jsonl.New(os.Stdout, s.Log), nil
		}
	case "parquet":
		c := parquet.Config{Folder: place, Logger: s.Log}
		err = errors.Join(parseOption("roll_size", take, config.ParseSize, &c.RollSize),
			parseOption("roll_age", take, config.ParseDuration, &c.RollAge))
		n.open = func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) { return parquet.Open(ctx, c) }
	case "kv":
		c := keyvalue.Config{
			Bucket:   strings.TrimPrefix(place, "//"),
			Key:      takeKey(),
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
		c := postgres.Config{Table: take("table"), Key: takeKey(), Logger: s.Log}
		if schema, table, found := strings.Cut(c.Table, "."); found {
			c.Schema = schema
			c.Table = table
		}
		c.URL = address + "?" + strings.ReplaceAll(options.Encode(), "+", "%20")
		options = nil
		n.open = func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) { return postgres.Open(ctx, c) }
	default:
		return nil, errors.New("it does not start with parquet:, postgres://, kv: or stdout")
	}
	if unknown := slices.Sorted(maps.Keys(options)); len(unknown) > 0 {
		return nil, fmt.Errorf("%s has no option %s%s",
			kind, errtext.Quote(unknown[0]), errtext.Nearest(unknown[0], known))
	}
	return n, err
}

func parseOption[T any](name string, take func(string) string, parse func(string) (T, error), target *T) (err error) {
	if text := take(name); text != "" {
		*target, err = parse(text)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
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

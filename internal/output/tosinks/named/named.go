// Package named has the list of the sinks that a user can name.
package named

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/address"
	"github.com/volley-inference/volley/internal/config/secret"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/jsonl"
	"github.com/volley-inference/volley/sinks/keyvalue"
	"github.com/volley-inference/volley/sinks/parquet"
	"github.com/volley-inference/volley/sinks/postgres"
)

// opener is a sink whose address has been read. js is nil if there is no broker.
type opener func(ctx context.Context, js jetstream.JetStream) (sinks.Closer, error)

// Options hold for all sinks of a pipeline or a job.
type Options struct {
	Replicas int
	IsJob    bool
	Log      *slog.Logger
}

// parse has the list of sinks.
func parse(a *address.Address, options Options) (opener, error) {
	log := options.Log
	switch a.Kind {
	case "stdout":
		return func(context.Context, jetstream.JetStream) (sinks.Closer, error) {
			return jsonl.New(os.Stdout, log), nil
		}, nil
	case "parquet":
		c := parquet.Config{Folder: a.Place, Logger: log}
		err := errors.Join(secret.Refuse(a.Place), address.TakeParsed(a, "roll_size", address.ParseSize, &c.RollSize),
			address.TakeParsed(a, "roll_age", address.ParseDuration, &c.RollAge))
		return func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) {
			return parquet.Open(ctx, c)
		}, err
	case "kv":
		c := keyvalue.Config{Bucket: a.Bucket(), Key: a.TakeKey(), Replicas: options.Replicas, Logger: log}
		return func(ctx context.Context, js jetstream.JetStream) (sink sinks.Closer, err error) {
			if js == nil {
				return nil, errors.New("a bucket needs a server; give --nats")
			}
			c.JetStream = js
			err = streams.Patiently(ctx, log, func() error { sink, err = keyvalue.Open(ctx, c); return err })
			return sink, err
		}, secret.Refuse(a.Place)
	case "postgres", "postgresql":
		c := postgres.Config{Key: a.TakeKey(), Vector: a.Take("vector"), Unordered: options.IsJob, Logger: log}
		c.Each = a.Take("each")
		c.Schema, c.Table = a.TakeTable()
		c.URL = a.TakeRest()
		return func(ctx context.Context, _ jetstream.JetStream) (sinks.Closer, error) {
			return postgres.Open(ctx, c)
		}, nil
	}
	return nil, errors.New("it does not start with parquet:, postgres://, kv: or stdout")
}

// List has sinks that a user has named. They are read with the settings, and opened once there is a broker.
type List []*namedSink

type namedSink struct {
	tosinks.BuiltIn
	kind string
	open opener
}

// Parse never quotes a text, which may hold a password.
func Parse(texts []string, options Options) (all List, err error) {
	for i, text := range texts {
		a, err := address.Parse(text)
		var open opener
		if err == nil {
			open, err = parse(a, options)
		}
		if open != nil {
			err = cmp.Or(a.CheckAllTaken(), err)
		}
		if err != nil {
			return nil, fmt.Errorf("--sink number %d: %w", i+1, err)
		}
		all = append(all, &namedSink{kind: a.Kind, open: open})
	}
	return all, nil
}

// Sinks may be used once they are open.
func (all List) Sinks() (list tosinks.Sinks) {
	for _, n := range all {
		list = append(list, n)
	}
	return list
}

// Open is followed by Close, even if it fails.
func (all List) Open(ctx context.Context, js jetstream.JetStream) error {
	for _, n := range all {
		opened, err := n.open(ctx, js)
		if err != nil {
			return fmt.Errorf("--sink %s: %w", n.kind, err)
		}
		n.BuiltIn = opened.(tosinks.BuiltIn)
	}
	return nil
}

// Close abandons what is not yet durable.
func (all List) Close() {
	for _, n := range all {
		if n.BuiltIn != nil {
			n.Close()
		}
	}
}

func (n *namedSink) Problem() error { return n.named(n.BuiltIn.Problem()) }

func (n *namedSink) Try(ctx context.Context, t *result.Table) error {
	return n.named(n.BuiltIn.Try(ctx, t))
}

func (n *namedSink) Stage(ctx context.Context, job tosinks.Job) (func() error, error) {
	commit, err := n.BuiltIn.Stage(ctx, job)
	return func() error { return n.named(commit()) }, n.named(err)
}

func (n *namedSink) named(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", n.kind, err)
	}
	return nil
}

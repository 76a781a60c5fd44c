package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Pipeline is a consumer that a worker has made.
type Pipeline struct {
	Route
	Consumer *jetstream.ConsumerInfo
}

func routeOf(info *jetstream.ConsumerInfo) Route {
	output, recorded := info.Config.Metadata[wire.MetaOutput]
	return Route{
		Name:       info.Name,
		Input:      info.Config.FilterSubject,
		Output:     output,
		DeadLetter: info.Config.Metadata[wire.MetaDeadLetter],
	}.WithDefaults(recorded)
}

// List finds the pipelines of all streams.
func List(ctx context.Context, js jetstream.JetStream) ([]Pipeline, error) {
	var pipelines []Pipeline
	names := js.StreamNames(ctx)
	for name := range names.Name() {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			// Someone else's stream, or one that is gone by now.
			continue
		}
		consumers := stream.ListConsumers(ctx)
		for info := range consumers.Info() {
			if info.Config.Metadata[wire.MetaFormat] != "" {
				pipelines = append(pipelines, Pipeline{routeOf(info), info})
			}
		}
	}
	if err := names.Err(); err != nil {
		return nil, fmt.Errorf("listing the streams: %w", err)
	}
	return pipelines, nil
}

// Lookup completes a route from the consumer of a running pipeline. With no
// name, it takes the only pipeline there is.
func Lookup(ctx context.Context, js jetstream.JetStream, known Route) (Route, *jetstream.ConsumerInfo, error) {
	info, err := findConsumer(ctx, js, known)
	if err != nil {
		return known, nil, err
	}
	route := routeOf(info)
	route.Input = cmp.Or(known.Input, route.Input)
	route.DeadLetter = cmp.Or(known.DeadLetter, route.DeadLetter)
	return route, info, stored.CheckFormat("consumer "+info.Name, info.Config.Metadata[wire.MetaFormat])
}

func findConsumer(ctx context.Context, js jetstream.JetStream, known Route) (*jetstream.ConsumerInfo, error) {
	if known.Name != "" {
		if err := known.WithDefaults(false).Check(); err != nil {
			return nil, err
		}
		stream, err := Find(ctx, js, known.WithDefaults(false).Input)
		var consumer jetstream.Consumer
		if err == nil {
			consumer, err = stream.Consumer(ctx, known.Name)
		}
		if err == nil {
			return consumer.CachedInfo(), nil
		}
		if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
	}
	all, err := List(ctx, js)
	if err != nil {
		return nil, err
	}
	var names []string
	var matches []Pipeline
	for _, p := range all {
		names = append(names, p.Name)
		if cmp.Or(known.Name, p.Name) == p.Name && Overlap(cmp.Or(known.Input, ">"), p.Input) {
			matches = append(matches, p)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0].Consumer, nil
	case len(all) == 0:
		return nil, errors.New("no pipeline has run on this server; start one with worker run")
	case known.Name != "" && len(matches) == 0:
		return nil, fmt.Errorf("%s: no pipeline is called %q; this server has %s",
			setting.Name, known.Name, errtext.List(names))
	}
	return nil, fmt.Errorf("choose one pipeline with %s; this server has %s", setting.Name, errtext.List(names))
}

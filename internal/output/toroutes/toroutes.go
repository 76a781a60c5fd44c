// Package toroutes publishes single rows of a result to the subjects that a plan has chosen for them.
package toroutes

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/sinks"
)

// Routes are safe for concurrent use.
type Routes struct {
	pipeline  string
	publisher *publish.Publisher
}

// Open creates the streams that are missing. The caller closes the Routes.
func Open(ctx context.Context, config jet.Config, patterns []string, maxBytes int) (*Routes, error) {
	// The stream of a wider pattern then serves a narrower one too.
	widestFirst := func(a, b string) int { return strings.Count(b, "*") - strings.Count(a, "*") }
	var limits []int
	for _, pattern := range slices.SortedStableFunc(slices.Values(patterns), widestFirst) {
		stream, err := streams.EnsureWhole(ctx, config.JetStream, pattern, config.Replicas)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setting.Route, err)
		}
		limits = append(limits, streams.MaxMessage(config.JetStream, stream))
	}
	publisher, err := publish.New(config.JetStream.Conn(), config.Logger)
	if err != nil {
		return nil, err
	}
	publisher.LimitMemory(maxBytes)
	publisher.SetLimit(slices.Min(limits))
	return &Routes{config.Name, publisher}, nil
}

// Publish copies what it needs of the result. It calls done once, as a sink does.
func (r *Routes) Publish(
	ctx context.Context, t *result.Table, place sinks.First, header nats.Header, done func(error),
) {
	if err := message.CheckText(&t.Table); err != nil {
		done(tosinks.RefuseAll(t, "the result cannot be routed: "+err.Error()))
		return
	}
	all := &answers{left: len(t.Routed), done: done}
	for _, routed := range t.Routed {
		row := t.Row(routed.Row)
		msg := &nats.Msg{Subject: routed.Subject, Header: maps.Clone(header)}
		msg.Data = table.AppendJSONObject(nil, row.Columns, row.At)
		message.Label(msg.Header, msg.Data)
		msg.Header.Set(jetstream.MsgIDHeader, r.idOf(place, routed))
		r.publisher.Publish(ctx, msg, func(err error) { all.take(routed, err) })
	}
}

// idOf is the same for every delivery of the row, and for its replay.
func (r *Routes) idOf(place sinks.First, routed result.Routed) string {
	subject := fnv.New64a()
	_, _ = subject.Write([]byte(routed.Subject))
	return fmt.Sprintf("%s:%d:%d:%d:%x",
		r.pipeline, place.Sequence, place.Time.UnixNano(), place.Rows[routed.Row], subject.Sum64())
}

// answers are the broker's to the rows of one result.
type answers struct {
	done    func(error)
	mu      sync.Mutex
	left    int
	refused sinks.Refused
	failure error
}

func (a *answers) take(routed result.Routed, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if errors.Is(err, publish.ErrTooLarge) {
		a.refused = append(a.refused, sinks.Refusal{Row: routed.Row, Reason: err.Error()})
	} else if err != nil {
		a.failure = err
	}
	a.left--
	switch {
	case a.left > 0:
	case a.failure == nil && len(a.refused) > 0:
		a.done(a.refused)
	default:
		a.done(a.failure)
	}
}

// Problem says why rows are not being stored, or is nil.
func (r *Routes) Problem() error {
	_, err := r.publisher.Outage.Current()
	return err
}

// Close abandons what is not yet stored.
func (r *Routes) Close() { r.publisher.Close() }

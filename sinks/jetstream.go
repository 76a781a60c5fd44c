package sinks

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// JetStream publishes each result as a message, or in parts if it is too large.
type JetStream struct {
	publisher *publish.Publisher
	subject   string
	limit     int
}

// NewJetStream returns a sink for a subject that some stream covers. A nil log is
// slog.Default().
func NewJetStream(ctx context.Context, js jetstream.JetStream, subject string, log *slog.Logger) (*JetStream, error) {
	stream, err := streams.Find(ctx, js, subject)
	if err != nil {
		return nil, err
	}
	publisher, err := publish.New(js.Conn(), cmp.Or(log, slog.Default()))
	if err != nil {
		return nil, err
	}
	return &JetStream{publisher, subject, streams.MaxMessage(js, stream)}, nil
}

// Write implements [Sink].
func (s *JetStream) Write(ctx context.Context, r Result, done func(error)) {
	msg := &nats.Msg{Subject: s.subject, Header: r.Header, Data: r.Data}
	if publish.Fits(msg, s.limit) {
		s.publisher.Publish(ctx, msg, done)
		return
	}
	parsed, err := result.Parse(r.Data, r.Kept)
	if err != nil {
		done(err)
		return
	}
	parts, refused, err := split(parsed, publish.Room(msg, s.limit))
	if err != nil {
		done(refuseAll(parsed,
			fmt.Sprintf(
				"the result cannot be published to %q: %v; keep fewer columns, or raise the server's max_payload",
				s.subject, err)))
		return
	}
	s.publisher.PublishAll(ctx, publish.Messages(msg, parts), func(err error) {
		if err == nil && len(refused) > 0 {
			err = refused
		}
		done(err)
	})
}

// split puts a failed row in the place of one that fits in no message.
func split(parsed *result.Table, room int) (parts []publish.Part, refused Refused, err error) {
	reason := publish.WhyTooLarge(room)
	err = ipc.Split(&parsed.Table, ipc.Limits{Rows: wire.MaxRows, Bytes: room},
		func(rows table.Range, data []byte) error {
			parts = append(parts, publish.Part{Data: data, Covers: parsed.NameRows(rows)})
			return nil
		},
		func(index int) ([]byte, error) {
			row := parsed.Row(index)
			if !row.Failed() {
				refused = append(refused, Refusal{row.Input, reason})
			}
			return parsed.StandIn(index, reason, room)
		})
	return parts, refused, err
}

func refuseAll(parsed *result.Table, reason string) error {
	var refused Refused
	for row := range parsed.All() {
		if !row.Failed() {
			refused = append(refused, Refusal{row.Input, reason})
		}
	}
	return refused
}

// LimitMemory bounds the results in flight below the usual 16 MiB. It is for before the
// first Write.
func (s *JetStream) LimitMemory(bytes int) { s.publisher.LimitMemory(bytes) }

// Flush implements [Sink]. Nothing waits here to be sent.
func (s *JetStream) Flush() {}

// Problem implements [Troubled].
func (s *JetStream) Problem() error {
	_, err := s.publisher.Outage.Current()
	return err
}

// Close abandons what is not yet stored.
func (s *JetStream) Close() { s.publisher.Close() }

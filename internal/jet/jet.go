// Package jet is what the source and the output of a stream share. The packages below it hold all
// else that knows the broker.
package jet

import (
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/sinks"
)

// Config is what a Source and its Output share. pipeline.Config documents the fields.
type Config struct {
	JetStream jetstream.JetStream
	streams.Route
	Replicas int
	Logger   *slog.Logger
}

// Delivery is a message, without its payload. It is a work's Origin.
type Delivery struct {
	Source  sinks.Source
	Subject string
	Header  nats.Header
	// Format is known once the message is decoded.
	Format message.Format
	// Generation goes into message ids.
	Generation string
	// Scope is sinks.Result.Scope.
	Scope string
	// First is zero unless the message is a replay.
	First First
}

// DeliveryOf takes a work of a stream.
func DeliveryOf(w *engine.Work) *Delivery { return w.Origin.(*Delivery) }

// String names the message for people.
func (d *Delivery) String() string { return fmt.Sprintf("%s:%d", d.Source.Stream, d.Source.Sequence) }

// EntryBytes is the room that one header takes.
func EntryBytes(key string, values []string) int {
	size := 0
	for _, value := range values {
		size += len(key) + len(value) + len(": \r\n")
	}
	return size
}

// HeaderBytes is that of all.
func HeaderBytes(header nats.Header) int {
	size := 0
	for key, values := range header {
		size += EntryBytes(key, values)
	}
	return size
}

package natstest

import (
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/broker"
)

// ForExample starts a server in process, for an Example, which has no test to end.
func ForExample() (js jetstream.JetStream, stop func()) {
	b, err := broker.Start(broker.Embedded{}, slog.New(slog.DiscardHandler))
	if err != nil {
		panic(err)
	}
	return b.JetStream, b.Close
}

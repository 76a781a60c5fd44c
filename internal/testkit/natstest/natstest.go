// Package natstest runs real NATS servers for tests.
package natstest

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
)

// Client is a connection to JetStream whose faults end the test.
type Client struct {
	jetstream.JetStream
	URL string
	t   testing.TB
}

// Serve starts a server on loopback, with JetStream and a store of its own.
func Serve(t testing.TB, options server.Options) *server.Server {
	t.Helper()
	options.Host = "127.0.0.1"
	options.JetStream = true
	options.NoSigs = true
	options.NoLog = true
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if options.StoreDir == "" {
		options.StoreDir = t.TempDir()
	}
	s, err := server.NewServer(&options)
	testkit.Must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s
}

// Start serves with the defaults, and connects.
func Start(t testing.TB) Client {
	t.Helper()
	return Connect(t, Serve(t, server.Options{}).ClientURL())
}

// Connect reconnects without limit.
func Connect(t testing.TB, url string, options ...nats.Option) Client {
	t.Helper()
	conn, err := nats.Connect(url, append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))...)
	testkit.Must(t, err)
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1024))
	testkit.Must(t, err)
	t.Cleanup(func() { js.CleanupPublisher(); conn.Close() })
	return Client{js, url, t}
}

// Covering returns the stream of a subject, and creates it if need be.
func (c Client) Covering(subject string) jetstream.Stream {
	c.t.Helper()
	stream, err := streams.Ensure(context.Background(), c, subject, 0)
	testkit.Must(c.t, err)
	return stream
}

// Send stores messages in order.
func (c Client) Send(subject string, payloads ...[]byte) {
	c.t.Helper()
	c.Covering(subject)
	futures := make([]jetstream.PubAckFuture, len(payloads))
	for i, payload := range payloads {
		var err error
		futures[i], err = c.PublishAsync(subject, payload, jetstream.WithStallWait(time.Minute))
		testkit.Must(c.t, err)
	}
	for _, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			c.t.Fatal(err)
		}
	}
}

// Count is the number of messages in a subject's stream.
func (c Client) Count(subject string) int {
	c.t.Helper()
	return int(c.Covering(subject).CachedInfo().State.Msgs)
}

// All reads what a subject holds now.
func (c Client) All(subject string) (messages []jetstream.Msg) {
	c.t.Helper()
	testkit.Must(c.t,
		streams.Read(context.Background(), c, c.Covering(subject), subject, streams.From{},
			func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
				messages = append(messages, msg)
				return nil
			}))
	return messages
}

// Info describes a consumer, or is nil while there is none.
func (c Client) Info(subject, name string) *jetstream.ConsumerInfo {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	stream, err := streams.Find(ctx, c, subject)
	if err != nil {
		return nil
	}
	consumer, err := stream.Consumer(ctx, name)
	if err != nil {
		return nil
	}
	return consumer.CachedInfo()
}

// AwaitAcks waits until a pipeline with the default subjects has acked all its input.
func (c Client) AwaitAcks(name string) {
	c.t.Helper()
	testkit.Eventually(c.t, "all acks", func() bool {
		info := c.Info("volley."+name+".in", name)
		isIdle := info != nil && info.NumPending == 0 && info.NumAckPending == 0
		return isIdle && info.AckFloor.Stream >= c.Covering("volley."+name+".in").CachedInfo().State.LastSeq
	})
}

// Package send publishes tables as Arrow messages, cut to fit the stream.
package send

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// headerRoom is kept free in each message, for its id.
const headerRoom = 256

// Sender publishes to one subject. It is safe for concurrent use.
type Sender struct {
	publisher *publish.Publisher
	subject   string
	maxBytes  int
	// id and count make the ids of the messages, so that a retry stores none twice.
	id    string
	count atomic.Int64
}

// New takes the stream that covers the subject. The caller closes the Sender.
func New(js jetstream.JetStream, stream jetstream.Stream, subject string, log *slog.Logger) (*Sender, error) {
	publisher, err := publish.New(js.Conn(), log)
	if err != nil {
		return nil, err
	}
	maxBytes := streams.MaxMessage(js, stream) - headerRoom
	return &Sender{publisher: publisher, subject: subject, maxBytes: maxBytes, id: nuid.Next()}, nil
}

// Close abandons what is not yet stored.
func (s *Sender) Close() { s.publisher.Close() }

func (s *Sender) newMessage(data []byte) *nats.Msg {
	id := s.id + ":" + strconv.FormatInt(s.count.Add(1), 10)
	return &nats.Msg{Subject: s.subject, Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: data}
}

// Stream publishes an IPC stream of so many rows, and waits until it is stored.
// If a row does not fit in a message, it publishes nothing.
func (s *Sender) Stream(ctx context.Context, data []byte, rows int) error {
	if len(data) <= s.maxBytes && rows <= wire.MaxRows {
		return s.publisher.Store(ctx, s.newMessage(data))
	}
	t, err := ipc.ParseOwn(data)
	if err != nil {
		return err
	}
	var messages []*nats.Msg
	collect := func(_ table.Range, data []byte) error {
		messages = append(messages, s.newMessage(data))
		return nil
	}
	if err := ipc.Split(t, ipc.Limits{Rows: wire.MaxRows, Bytes: s.maxBytes}, collect, nil); err != nil {
		return fmt.Errorf("%w; raise the server's max_payload", err)
	}
	return s.publisher.Store(ctx, messages...)
}

// MaxBytes is the largest IPC stream that fits in a message.
func (s *Sender) MaxBytes() int { return s.maxBytes }

// Publish takes an IPC stream that fits, and calls done when it is stored.
func (s *Sender) Publish(ctx context.Context, data []byte, done func(error)) {
	s.publisher.Publish(ctx, s.newMessage(data), done)
}

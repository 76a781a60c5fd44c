// Package client is for the Go programs around a worker. A [Producer] publishes
// Arrow records as its input, and [Read] gives its results as records.
package client

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/jet/streams"
)

// Producer publishes to one subject. It is safe for concurrent use.
type Producer struct{ sender *send.Sender }

// NewProducer takes a subject that some stream covers, such as volley.NAME.in once
// a worker has run. The caller closes the Producer.
func NewProducer(ctx context.Context, js jetstream.JetStream, subject string) (*Producer, error) {
	if err := streams.CheckSubject("the subject", subject, false); err != nil {
		return nil, err
	}
	stream, err := streams.Find(ctx, js, subject)
	if err != nil {
		return nil, err
	}
	sender, err := send.New(js, stream, subject, slog.Default())
	if err != nil {
		return nil, err
	}
	return &Producer{sender}, nil
}

// Publish returns when the stream has stored every row, and waits out an outage
// until ctx ends. A record that is too large for one message is cut between its
// rows, and each piece gets a result of its own. If a single row is too large,
// nothing is published. The caller keeps the record.
func (p *Producer) Publish(ctx context.Context, record arrow.Record) error {
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	err := writer.Write(record)
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return fmt.Errorf("encoding the record: %w", err)
	}
	return p.sender.Stream(ctx, stream.Bytes(), int(record.NumRows()))
}

// Close is for when no call of Publish is left. It leaves the connection open.
func (p *Producer) Close() { p.sender.Close() }

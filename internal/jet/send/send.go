// Package send publishes tables as Arrow messages, cut to fit the stream.
package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// DefaultRows is the most rows of a file in one message, unless the user says otherwise.
const DefaultRows = 1024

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

// Sent counts what was published.
type Sent struct{ Rows, Messages int }

// Files publishes all rows, at most maxRows in a message, and waits until they are stored.
func (s *Sender) Files(ctx context.Context, sources []files.Source, options format.ReadOptions, maxRows int) (Sent, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	run := &fileRun{sender: s, maxRows: maxRows, fail: fail}
	// Whole messages, and enough of them to make the reading worthwhile.
	options.Rows = maxRows * max(1, 4096/maxRows)
	var err error
	for _, source := range sources {
		if err == nil {
			err = run.sendFile(ctx, source, options)
		}
	}
	run.awaitStored(ctx)
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return run.sent, fmt.Errorf("%w\nUp to %d rows were sent before that", err, run.sent.Rows)
	}
	return run.sent, nil
}

// fileRun is one call of Files.
type fileRun struct {
	sender   *Sender
	maxRows  int
	fail     context.CancelCauseFunc
	inFlight sync.WaitGroup
	sent     Sent
}

func (r *fileRun) sendFile(ctx context.Context, source files.Source, options format.ReadOptions) error {
	reader, err := format.Open(source, options)
	if err != nil {
		return err
	}
	defer reader.Close()
	limits := ipc.Limits{Rows: r.maxRows, Bytes: r.sender.maxBytes}
	publishRows := func(rows table.Range, data []byte) error {
		r.publish(ctx, rows.To-rows.From, data)
		return nil
	}
	rowsBefore := 0
	for ctx.Err() == nil {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		err = ipc.Split(reader.Table(chunk.Batch), limits, publishRows, nil)
		if tooLarge, ok := errors.AsType[*ipc.RowTooLargeError](err); ok {
			tooLarge.Row += rowsBefore
		}
		if err != nil {
			return fmt.Errorf("%s: %w; raise the server's max_payload", source.Label(), err)
		}
		rowsBefore += chunk.Rows
	}
	return nil
}

func (r *fileRun) publish(ctx context.Context, rows int, data []byte) {
	r.sent.Rows += rows
	r.sent.Messages++
	r.inFlight.Add(1)
	r.sender.publisher.Publish(ctx, r.sender.newMessage(data), func(err error) {
		if err != nil {
			r.fail(err)
		}
		r.inFlight.Done()
	})
}

func (r *fileRun) awaitStored(ctx context.Context) {
	stored := make(chan struct{})
	go func() {
		r.inFlight.Wait()
		close(stored)
	}()
	select {
	case <-stored:
	case <-ctx.Done():
	}
}

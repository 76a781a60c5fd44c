package jet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// letter is failed rows, or a whole message that has no result.
type letter struct {
	// failed is the Volley-Failed header, and covers the end of the message id.
	failed, covers string
	reason         string
	data           []byte
}

// letterOf copies the failed rows with all their original columns. If it cannot,
// it rejects the work.
func letterOf(w *engine.Work) letter {
	if w.Err != nil {
		return letter{failed: wire.FailedMessage, covers: coversMessage, reason: w.Err.Error(), data: w.Payload}
	}
	failures := w.Result.Failures()
	l := letter{
		failed: wire.FailedRows,
		covers: coversFailedRows + table.NameRanges(failures.Rows),
		reason: failures.Reason(),
		data:   w.Payload,
	}
	if failures.Count == w.Rows() {
		return l
	}
	var err error
	l.data, err = message.CopyRows(w.Payload, failures.Rows)
	if err != nil {
		w.Reject(fmt.Errorf("%s; copying the failed rows: %w", l.reason, err))
		return letterOf(w)
	}
	return l
}

// deadLetters is the subject where letters go.
type deadLetters struct {
	js         jetstream.JetStream
	subject    string
	maxMessage int
	publisher  *publish.Publisher
	stored     atomic.Int64
	// log keeps a flood of bad input to a line a minute.
	log *outage.Log
	// rereading lets one input at a time be read again, to bound the memory.
	rereading sync.Mutex
}

func openDeadLetters(ctx context.Context, config Config) (*deadLetters, error) {
	stream, err := streams.Ensure(ctx, config.JetStream, config.DeadLetter, config.Replicas)
	if err != nil {
		return nil, err
	}
	publisher, err := publish.New(config.JetStream.Conn(), config.Logger)
	if err != nil {
		return nil, err
	}
	log := config.Logger.With("dead_letter", config.DeadLetter)
	return &deadLetters{
		js:         config.JetStream,
		subject:    config.DeadLetter,
		maxMessage: streams.MaxMessage(config.JetStream, stream),
		publisher:  publisher,
		log:        outage.New(log, "sending bad input to the dead letters", ""),
	}, nil
}

// store waits until the letter is durable.
func (d *deadLetters) store(ctx context.Context, from *delivery, l letter, header nats.Header) error {
	header.Set(wire.HeaderError, errtext.OneLine(l.reason))
	header.Set(wire.HeaderFailed, l.failed)
	header.Set(wire.HeaderSubject, from.subject)
	msg := &nats.Msg{Subject: d.subject, Header: header, Data: l.data}
	parts, err := publish.Split(msg, d.maxMessage, l.failed == wire.FailedRows)
	if err == nil {
		err = d.publisher.Store(ctx, parts...)
	}
	if err != nil {
		return fmt.Errorf("storing a dead letter: %w", err)
	}
	d.stored.Add(1)
	d.log.Fail(fmt.Errorf("%s: %s", from, l.reason))
	return nil
}

// letterOfRefused reads the input again, as its payload was released when the sinks took the result.
func (d *deadLetters) letterOfRefused(ctx context.Context, from *delivery, refused sinks.Refused) letter {
	byRow := func(a, b sinks.Refusal) int { return cmp.Compare(a.Row, b.Row) }
	refused = slices.SortedFunc(slices.Values(refused), byRow)
	var rows []table.Range
	for _, refusal := range refused {
		rows = table.AppendRow(rows, max(0, refusal.Row))
	}
	l := letter{
		failed: wire.FailedRows,
		covers: coversRefusedRows + table.NameRanges(rows),
		reason: fmt.Sprintf("row %d: %s", refused[0].Row+1, refused[0].Reason),
	}
	if len(refused) > 1 {
		l.reason += fmt.Sprintf(" (%d rows were refused in all)", len(refused))
	}

	d.rereading.Lock()
	defer d.rereading.Unlock()
	reread := func() ([]byte, error) { return d.reread(ctx, from) }
	payload, err := backoff.RetryWithData(reread, backoff.WithContext(outage.Backoff(), ctx))
	if err != nil {
		l.failed = wire.FailedMessage
		l.reason += "; the input stream no longer has the message"
		return l
	}
	l.data, err = message.CopyRows(payload, rows)
	if err != nil {
		l.data = payload
	}
	return l
}

func (d *deadLetters) reread(ctx context.Context, from *delivery) ([]byte, error) {
	stream, err := d.js.Stream(ctx, from.source.Stream)
	var msg *jetstream.RawStreamMsg
	if err == nil {
		msg, err = stream.GetMsg(ctx, from.source.Sequence)
	}
	isGone := errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound)
	isAnother := err == nil && !msg.Time.Equal(from.source.Time)
	if isGone || isAnother {
		return nil, backoff.Permanent(jetstream.ErrMsgNotFound)
	}
	if err != nil {
		d.publisher.Outage.Fail(fmt.Errorf("reading %s again for its dead letter: %w", from, err))
		return nil, err
	}
	return msg.Data, nil
}

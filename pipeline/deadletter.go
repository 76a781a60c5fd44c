package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

type deadLetters struct {
	*publish.Publisher
	limit int
	// refetching lets one input at a time be read again, to bound the memory.
	refetching chan struct{}
}

func openDeadLetters(ctx context.Context, config Config) (*deadLetters, error) {
	stream, err := streams.Ensure(ctx, config.JetStream, config.DeadLetter, config.Replicas)
	if err != nil {
		return nil, err
	}
	publisher, err := publish.New(config.JetStream.Conn(), config.Logger)
	return &deadLetters{publisher, streams.MaxMessage(config.JetStream, stream), make(chan struct{}, 1)}, err
}

type letter struct {
	// failed is the Volley-Failed header, and covers the end of the message id.
	failed, covers string
	reason         string
	data           []byte
}

// storeLetter waits until the letter is durable, and reports false if the
// pipeline has to stop instead.
func (p *pipeline) storeLetter(h *held, l letter) bool {
	msg := &nats.Msg{Subject: p.DeadLetter, Header: p.headers(h, l.covers), Data: l.data}
	msg.Header.Set(wire.HeaderError, headerText(l.reason))
	msg.Header.Set(wire.HeaderFailed, l.failed)
	msg.Header.Set(wire.HeaderSubject, h.subject)
	inject(h.span, msg.Header)
	markFailed(h.span, "failed_"+l.failed)
	parts, err := publish.Split(msg, p.deadLetters.limit, l.failed == wire.FailedRows)
	if err == nil {
		err = p.deadLetters.Store(p.work, parts...)
	}
	if err != nil {
		p.abort(fmt.Errorf("storing a dead letter: %w", err))
		return false
	}
	p.metrics.deadLetters.Add(1)
	p.badInput.Fail(fmt.Errorf("%s:%d: %s", h.source.Stream, h.source.Sequence, l.reason))
	return true
}

// refusedLetter reads the input again, as its payload was freed at the write.
func (p *pipeline) refusedLetter(h *held, refused sinks.Refused) letter {
	refused = slices.SortedFunc(slices.Values(refused), func(a, b sinks.Refusal) int { return cmp.Compare(a.Row, b.Row) })
	var ranges []table.Range
	for _, refusal := range refused {
		ranges = table.AppendRow(ranges, max(0, refusal.Row))
	}
	l := letter{failed: wire.FailedRows, covers: "s:" + table.NameRanges(ranges), reason: fmt.Sprintf("row %d: %s", refused[0].Row+1, refused[0].Reason)}
	if len(refused) > 1 {
		l.reason += fmt.Sprintf(" (%d rows were refused in all)", len(refused))
	}
	p.deadLetters.refetching <- struct{}{}
	defer func() { <-p.deadLetters.refetching }()
	payload, err := backoff.RetryWithData(func() ([]byte, error) { return p.refetch(h.source) }, backoff.WithContext(outage.Backoff(), p.work))
	if err != nil {
		l.failed, l.reason = wire.FailedMessage, l.reason+"; the input stream no longer has the message"
	} else if l.data, err = ipc.CopyRows(payload, ranges); err != nil {
		l.data = payload
	}
	return l
}

func (p *pipeline) refetch(source sinks.Source) ([]byte, error) {
	stream, err := p.JetStream.Stream(p.work, source.Stream)
	var msg *jetstream.RawStreamMsg
	if err == nil {
		msg, err = stream.GetMsg(p.work, source.Sequence)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrMsgNotFound), err == nil && !msg.Time.Equal(source.Time):
		return nil, backoff.Permanent(jetstream.ErrMsgNotFound)
	case err != nil:
		p.consumer.outage.Fail(fmt.Errorf("reading %s:%d again for its dead letter: %w", source.Stream, source.Sequence, err))
		return nil, err
	}
	return msg.Data, nil
}

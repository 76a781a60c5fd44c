package tostream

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
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// letter is failed rows, or a whole message that has no result.
type letter struct {
	// failed is the Volley-Failed header, and covers the end of the message id.
	failed, covers string
	reason         string
	data           []byte
	first          jet.First
}

// lettersOf copies the failed rows with all their original columns. If it cannot,
// it rejects the work.
func (d *deadLetters) lettersOf(w *engine.Work) []letter {
	from := jet.DeliveryOf(w)
	if w.Err != nil {
		return []letter{{wire.FailedMessage, coversMessage, w.Err.Error(), w.Payload, from.Place()}}
	}
	var failures result.Failures
	for row := range w.Result.All() {
		if row.Failed() {
			failures.Add(w.InputRows().Of(row.Input), string(row.Reason()))
		}
	}
	all := letter{wire.FailedRows, coversFailedRows, failures.Reason(), w.Payload, from.Place()}
	if failures.Count == w.Rows()+w.SkippedRows() {
		all.covers += table.NameRanges(failures.Rows)
		return []letter{all}
	}
	letters, err := d.copyRows(all, failures.Rows)
	if err != nil {
		w.Reject(fmt.Errorf("%s; copying the failed rows: %w", all.reason, err))
		return d.lettersOf(w)
	}
	return letters
}

// copyRows takes a letter of a whole message. It makes several if one header could not list the rows.
func (d *deadLetters) copyRows(all letter, rows []table.Range) (letters []letter, err error) {
	const maxRanges, bytesPerRange = 256, 16
	mostRanges := max(1, min(maxRanges, d.publisher.Limit()/4/bytesPerRange))
	numbers := all.first.Numbers(rows[len(rows)-1].To)
	var groups [][]table.Range
	for _, r := range rows {
		for row := r.From; row < min(r.To, len(numbers)); row++ {
			last := len(letters) - 1
			if last < 0 || len(letters[last].first.Rows) == mostRanges {
				last++
				letters = append(letters, all)
				letters[last].first.Rows = nil
				groups = append(groups, nil)
			}
			letters[last].first.Rows = table.AppendRow(letters[last].first.Rows, numbers[row])
			groups[last] = table.AppendRow(groups[last], row)
		}
	}
	for i := 0; i < len(letters) && err == nil; i++ {
		letters[i].covers += table.NameRanges(groups[i])
		letters[i].data, err = message.CopyRows(all.data, groups[i])
	}
	return letters, err
}

// deadLetters is the subject where letters go.
type deadLetters struct {
	js        jetstream.JetStream
	subject   string
	publisher *publish.Publisher
	stored    atomic.Int64
	// log keeps a flood of bad input to a line a minute.
	log *outage.Log
	// rereading lets one input at a time be read again, to bound the memory.
	rereading sync.Mutex
}

func openDeadLetters(ctx context.Context, config jet.Config) (*deadLetters, error) {
	stream, err := streams.Ensure(ctx, config.JetStream, config.DeadLetter, config.Replicas)
	if err != nil {
		return nil, err
	}
	publisher, err := publish.New(config.JetStream.Conn(), config.Logger)
	if err != nil {
		return nil, err
	}
	publisher.SetLimit(streams.MaxMessage(config.JetStream, stream))
	log := config.Logger.With("dead_letter", config.DeadLetter)
	return &deadLetters{
		js:        config.JetStream,
		subject:   config.DeadLetter,
		publisher: publisher,
		log:       outage.New(log, "sending bad input to the dead letters", ""),
	}, nil
}

// store waits until the letter is durable.
func (d *deadLetters) store(ctx context.Context, from *jet.Delivery, l letter, header nats.Header) error {
	header.Set(wire.HeaderError, errtext.OneLine(l.reason))
	header.Set(wire.HeaderFailed, l.failed)
	header.Set(wire.HeaderSubject, from.Subject)
	header.Set(wire.HeaderFirst, l.first.String())
	msg := &nats.Msg{Subject: d.subject, Header: header, Data: l.data}
	split := func() error {
		parts, err := publish.Split(msg, d.publisher.Limit(), l.failed == wire.FailedRows)
		if err == nil {
			err = d.publisher.Store(ctx, parts...)
		}
		if errors.Is(err, publish.ErrTooLarge) {
			// The limit has been lowered, and will soon be known.
			return err
		}
		return backoff.Permanent(err)
	}
	if err := backoff.Retry(split, backoff.WithContext(outage.Backoff(), ctx)); err != nil {
		return fmt.Errorf("storing a dead letter: %w", err)
	}
	d.stored.Add(1)
	d.log.Fail(fmt.Errorf("%s: %s", from, l.reason))
	return nil
}

// lettersOfRefused reads the input again, as its payload was released when the sinks took the result.
func (d *deadLetters) lettersOfRefused(ctx context.Context, from *jet.Delivery, refused sinks.Refused) []letter {
	byRow := func(a, b sinks.Refusal) int { return cmp.Compare(a.Row, b.Row) }
	refused = slices.SortedFunc(slices.Values(refused), byRow)
	var rows []table.Range
	for _, refusal := range refused {
		rows = table.AppendRow(rows, max(0, refusal.Row))
	}
	l := letter{
		failed: wire.FailedRows,
		covers: coversRefusedRows,
		first:  from.Place(),
		reason: fmt.Sprintf("row %d: %s", refused[0].Row+1, refused[0].Reason),
	}
	if len(refused) > 1 {
		l.reason += fmt.Sprintf(" (%d rows were refused in all)", len(refused))
	}

	d.rereading.Lock()
	defer d.rereading.Unlock()
	reread := func() ([]byte, error) { return d.reread(ctx, from) }
	payload, err := backoff.RetryWithData(reread, backoff.WithContext(outage.Backoff(), ctx))
	l.data = payload
	if err != nil {
		l.failed = wire.FailedMessage
		l.reason += "; the input stream no longer has the message"
	} else if letters, err := d.copyRows(l, rows); err == nil {
		return letters
	}
	l.covers += table.NameRanges(rows)
	return []letter{l}
}

func (d *deadLetters) reread(ctx context.Context, from *jet.Delivery) ([]byte, error) {
	stream, err := d.js.Stream(ctx, from.Source.Stream)
	var msg *jetstream.RawStreamMsg
	if err == nil {
		msg, err = stream.GetMsg(ctx, from.Source.Sequence)
	}
	isGone := errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound)
	isAnother := err == nil && !msg.Time.Equal(from.Source.Time)
	if isGone || isAnother {
		return nil, backoff.Permanent(jetstream.ErrMsgNotFound)
	}
	if err != nil {
		d.publisher.Outage.Fail(fmt.Errorf("reading %s again for its dead letter: %w", from, err))
		return nil, err
	}
	return msg.Data, nil
}

// StoreLoss tells the dead letters of input that is gone.
func (o *Output) StoreLoss(ctx context.Context, loss streams.Loss) error {
	d := o.deadLetters
	source := fmt.Sprintf("%s:%d", loss.Stream, loss.From)
	header := nats.Header{
		jetstream.MsgIDHeader: {fmt.Sprintf("%s:%s:%d:%s", o.headers.pipeline, loss.Stream, loss.To, wire.FailedLost)},
		wire.HeaderFormat:     {wire.Format},
		wire.HeaderSource:     {source},
		wire.HeaderFailed:     {wire.FailedLost},
		wire.HeaderError:      {errtext.OneLine(loss.Error())},
	}
	err := d.publisher.Store(ctx, &nats.Msg{Subject: d.subject, Header: header})
	if err == nil {
		d.stored.Add(1)
	}
	return err
}

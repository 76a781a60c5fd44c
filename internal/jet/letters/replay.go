package letters

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

var errIncomplete = errors.New("a part of it is missing from the stream")

// Replay stores the letter as input, with its producer's own headers and its first place in the order.
func (l *Letter) Replay(
	ctx context.Context, js jetstream.JetStream, publisher *publish.Publisher, subject string,
) error {
	if len(l.Payloads) == 0 {
		return errIncomplete
	}
	if err := streams.CheckSubject("its subject", subject, false); err != nil {
		return err
	}
	stream, err := streams.Find(ctx, js, subject)
	if err != nil {
		return err
	}
	first, err := jet.ParseFirst(cmp.Or(l.Header.Get(wire.HeaderFirst),
		stored.FirstOfLetter(l.Header.Get(jetstream.MsgIDHeader), l.Source())))
	if err != nil {
		return err
	}
	limit := streams.MaxMessage(js, stream)
	var messages []*nats.Msg
	for i, payload := range l.Payloads {
		own := first
		if l.rows[i].To > 0 {
			own = first.Part(l.rows[i])
		}
		whole := l.asInput(subject, payload, own)
		if publish.Fits(whole, limit) {
			messages = append(messages, whole)
			continue
		}
		// A full-size input has no room for the headers.
		err := message.Split(payload, publish.Room(whole, limit), func(rows table.Range, data []byte) {
			messages = append(messages, l.asInput(subject, data, own.Part(rows)))
		})
		if err != nil && !isReadable(payload) {
			// It has no rows whose place could be lost.
			whole.Header.Del(jetstream.MsgIDHeader)
			whole.Header.Del(wire.HeaderFirst)
			messages = append(messages, whole)
		} else if err != nil {
			return fmt.Errorf("it has %d bytes, and %q takes %d with the headers; raise the server's max_payload",
				len(payload), subject, limit)
		}
	}
	return publisher.Store(ctx, messages...)
}

func (l *Letter) asInput(subject string, payload []byte, first jet.First) *nats.Msg {
	msg := &nats.Msg{Subject: subject, Header: nats.Header{jetstream.MsgIDHeader: {nuid.Next()}}, Data: payload}
	for key, values := range l.Header {
		if !wire.IsReservedHeader(key) {
			msg.Header[key] = values
		}
	}
	if first.Sequence > 0 {
		msg.Header.Set(wire.HeaderFirst, first.String())
	}
	return msg
}

func isReadable(payload []byte) bool {
	_, err := message.NewParser(wire.MaxDecodedBytes).Parse(payload)
	return err == nil
}

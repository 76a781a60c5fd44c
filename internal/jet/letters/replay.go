package letters

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/wire"
)

var errIncomplete = errors.New("a part of it is missing from the stream")

// Replay stores the letter as new input, with its producer's own headers.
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
	limit := streams.MaxMessage(js, stream)
	var messages []*nats.Msg
	for _, payload := range l.Payloads {
		msg := &nats.Msg{Subject: subject, Header: nats.Header{jetstream.MsgIDHeader: {nuid.Next()}}, Data: payload}
		for key, values := range l.Header {
			if !wire.IsReservedHeader(key) {
				msg.Header[key] = values
			}
		}
		if !publish.Fits(msg, limit) {
			// A full-size input has no room for an id.
			msg.Header.Del(jetstream.MsgIDHeader)
		}
		if !publish.Fits(msg, limit) {
			return fmt.Errorf("it has %d bytes, and %q takes %d; raise the server's max_payload",
				len(payload), subject, limit)
		}
		messages = append(messages, msg)
	}
	return publisher.Store(ctx, messages...)
}

package fromstream

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet"
)

// Peek implements engine.Source. It reads the stream, and leaves the consumer alone.
func (s *Source) Peek(ctx context.Context) *engine.Work {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	info, err := s.consumer.refresh(ctx)
	if err != nil || info.NumPending == 0 {
		return nil
	}
	stream, err := s.config.JetStream.Stream(ctx, info.Stream)
	if err != nil {
		return nil
	}
	delivered := info.Delivered.Stream
	last := min(stream.CachedInfo().State.LastSeq, s.consumer.until)
	if last <= delivered {
		return nil
	}

	// This finds the next message of the input, in a stream that has other subjects too.
	ofInput := jetstream.WithGetMsgSubject(s.config.Input)
	msg, err := stream.GetMsg(ctx, last-engine.PeekDistance(last-delivered), ofInput)
	if err != nil {
		msg, err = stream.GetMsg(ctx, delivered+1, ofInput)
	}
	if err != nil {
		return nil
	}
	w := engine.NewWork()
	w.Origin = &jet.Delivery{Subject: msg.Subject, Header: msg.Header}
	w.Payload = msg.Data
	return w
}

package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// From says which messages to read. The zero value is all that are stored now.
type From struct {
	Sequence uint64
	Time     time.Time
	// Follow waits for more.
	Follow bool
}

// Read visits a subject's messages in order, and leaves them in the stream.
func Read(
	ctx context.Context,
	js jetstream.JetStream,
	stream jetstream.Stream,
	subject string,
	from From,
	visit func(jetstream.Msg, *jetstream.MsgMetadata) error,
) error {
	info := stream.CachedInfo()
	if info.Config.Retention == jetstream.WorkQueuePolicy {
		return fmt.Errorf("stream %s is a work queue, whose messages cannot be read without taking them away",
			info.Config.Name)
	}
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{subject}, InactiveThreshold: 30 * time.Second}
	if !from.Time.IsZero() {
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &from.Time
	} else if from.Sequence > 0 {
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = from.Sequence
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil || !from.Follow && consumer.CachedInfo().NumPending == 0 {
		return err
	}
	messages, err := consumer.Messages(PullBound(js))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || !from.Follow && meta.Sequence.Stream > info.State.LastSeq {
			return err
		}
		if err := visit(msg, meta); err != nil || !from.Follow && meta.NumPending == 0 {
			return err
		}
	}
}

// PullBound bounds what a reader fetches ahead, and leaves room for the largest message.
func PullBound(js jetstream.JetStream) jetstream.PullMaxBytes {
	return jetstream.PullMaxBytes(2*int(js.Conn().MaxPayload()) + 4<<20)
}

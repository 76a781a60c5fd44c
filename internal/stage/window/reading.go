package window

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/outage"
)

const (
	// patience is for one answer of the broker. After that, a new consumer goes on from the same place.
	patience = 2 * time.Second
	// readAhead is in messages.
	readAhead = 2048
)

// reading is a place in the input, and an ordered consumer that goes on from there. It rides out any outage, so
// its errors are those of a context that has ended.
type reading struct {
	Stream
	outage *outage.Log

	stream   jetstream.Stream
	info     *jetstream.StreamInfo
	lookedAt time.Time

	// sequence and stored are those of the last message. Before the first, there is only a time, or never.
	sequence uint64
	stored   int64
	// messages is nil while there is no consumer. isIdle says that it has given none since the last look.
	messages jetstream.MessagesContext
	isIdle   bool
}

func (r *reading) persist(ctx context.Context, try func(context.Context) error) error {
	return backoff.Retry(func() error {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err := try(bounded)
		if err == nil {
			r.outage.Succeed()
		} else if ctx.Err() == nil {
			r.outage.Fail(err)
		}
		return err
	}, backoff.WithContext(outage.Backoff(), ctx))
}

func (r *reading) refresh(ctx context.Context) error {
	stream, err := r.Find(ctx)
	if err == nil {
		r.stream = stream
		r.info = stream.CachedInfo()
		r.lookedAt = time.Now()
	}
	return err
}

// look reports whether messages have been removed that were not old enough to age out.
func (r *reading) look(ctx context.Context) (isPurged bool) {
	if r.isIdle {
		// The broker would soon delete its consumer.
		r.close()
	}
	r.isIdle = true
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	before := r.info
	if r.refresh(ctx) != nil {
		return false
	}
	now, maxAge := r.info, r.info.Config.MaxAge
	isYoung := func(stored time.Time) bool { return maxAge == 0 || now.TimeStamp.Sub(stored) < maxAge-time.Second }
	hasLostFirst := now.State.FirstSeq > before.State.FirstSeq && isYoung(before.State.FirstTime)
	hasLostLast := now.State.FirstSeq > before.State.LastSeq && isYoung(before.State.LastTime)
	return !now.Created.Equal(before.Created) || before.State.Msgs > 0 && (hasLostFirst || hasLostLast)
}

// moveTo goes to the first message that was stored at that time or later.
func (r *reading) moveTo(ctx context.Context, micros int64) error {
	r.close()
	if err := r.persist(ctx, r.refresh); err != nil {
		return err
	}
	r.sequence = 0
	r.stored = micros
	if r.info.State.Msgs == 0 || micros < r.info.State.FirstTime.UnixMicro() {
		r.stored = never
	}
	return nil
}

// lastSequence is that of the input's last message, or zero if that is before the place.
func (r *reading) lastSequence(ctx context.Context) (last uint64, err error) {
	err = r.persist(ctx, func(ctx context.Context) error {
		for _, subject := range r.Subjects {
			msg, err := r.stream.GetLastMsgForSubject(ctx, subject)
			if err == nil && msg.Time.UnixMicro() >= r.stored {
				last = max(last, msg.Sequence)
			} else if err != nil && !isGone(err) {
				return err
			}
		}
		return nil
	})
	return last, err
}

func isGone(err error) bool {
	return errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
}

// next gives no message if the wanted one is gone, and no later one has come.
func (r *reading) next(ctx context.Context, wanted uint64) (msg jetstream.Msg, stored time.Time, err error) {
	r.isIdle = false
	if r.messages != nil && ctx.Err() == nil {
		if msg, stored, err = r.receive(); err == nil {
			return msg, stored, nil
		}
	}
	err = r.persist(ctx, func(bounded context.Context) error {
		r.close()
		raw, err := r.stream.GetMsg(bounded, wanted)
		if isGone(err) || err == nil && raw.Time.UnixMicro() < r.stored {
			return nil
		}
		if err == nil {
			err = r.open(bounded)
		}
		if err == nil {
			msg, stored, err = r.receive()
		}
		return err
	})
	return msg, stored, err
}

// receive passes over the messages that the place has moved past without it.
func (r *reading) receive() (jetstream.Msg, time.Time, error) {
	for {
		msg, err := r.messages.Next(jetstream.NextMaxWait(patience))
		if err != nil {
			return nil, time.Time{}, err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return nil, time.Time{}, err
		}
		if meta.Sequence.Stream > r.sequence {
			r.sequence = meta.Sequence.Stream
			r.stored = meta.Timestamp.UnixMicro()
			return msg, meta.Timestamp, nil
		}
	}
}

func (r *reading) open(ctx context.Context) error {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: r.Subjects, InactiveThreshold: 30 * time.Second}
	config.MaxResetAttempts = 1
	if r.sequence > 0 {
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = r.sequence + 1
	} else if r.stored != never {
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = new(time.UnixMicro(r.stored))
	}
	consumer, err := r.stream.OrderedConsumer(ctx, config)
	if err != nil {
		return err
	}
	bound := jetstream.PullMaxMessagesWithBytesLimit(readAhead, int(streams.PullBound(r.JetStream)))
	r.messages, err = consumer.Messages(bound)
	return err
}

// close leaves it to the broker to delete the consumer.
func (r *reading) close() {
	if r.messages != nil {
		r.messages.Stop()
		r.messages = nil
	}
}

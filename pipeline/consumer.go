package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	defaultAckWait = 15 * time.Second
	// streamGrace lets whoever deleted the input stream create it again their way.
	streamGrace = 10 * time.Second
)

// consumer is the pipeline's consumer, which may be replaced while it runs.
type consumer struct {
	current atomic.Pointer[jetstream.Consumer]
	outage  *outage.Log
	// generation keeps the results of a rescoring from being dropped as duplicates.
	generation string
	// until is the last sequence to score.
	until uint64

	// These tell a new consumer or stream from the old one of that name.
	created, streamCreated time.Time
}

func (c *consumer) get() jetstream.Consumer { return *c.current.Load() }

func (c *consumer) info() *jetstream.ConsumerInfo { return c.get().CachedInfo() }

func (c Config) consumerName() string {
	if c.Rescore != nil {
		return c.Name + "-rescore"
	}
	return c.Name
}

func openConsumer(ctx context.Context, config Config) (*consumer, error) {
	c := &consumer{
		outage:     outage.New(config.Logger, "cannot read the input; retrying", "reading the input again"),
		generation: "0", until: math.MaxUint64,
	}
	if config.Consumer != nil {
		c.current.Store(&config.Consumer)
		return c, nil
	}
	stream, err := streams.Ensure(ctx, config.JetStream, config.Input, config.Replicas)
	if err != nil {
		return nil, err
	}
	settings := config.consumerSettings()
	if config.Rescore != nil {
		if err := config.addRescoring(ctx, stream, &settings); err != nil {
			return nil, err
		}
	}
	if err := c.attach(ctx, stream, settings); err != nil {
		return nil, err
	}
	if config.Rescore != nil {
		return c, c.joinRescoring(settings)
	}
	return c, c.applyAckWait(ctx, stream, config)
}

func (c Config) consumerSettings() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: c.consumerName(), FilterSubject: c.Input,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: cmp.Or(c.AckWait, defaultAckWait),
		// All workers share this limit, and each bounds itself.
		MaxAckPending: -1,
		Metadata:      map[string]string{wire.MetaFormat: wire.Format, wire.MetaOutput: c.Output, wire.MetaDeadLetter: c.DeadLetter},
	}
}

// attach uses the consumer if it exists, and else creates it.
func (c *consumer) attach(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) error {
	found, err := stream.Consumer(ctx, settings.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		if found, err = stream.CreateConsumer(ctx, settings); errors.Is(err, jetstream.ErrConsumerExists) {
			found, err = stream.Consumer(ctx, settings.Durable)
		}
	}
	if err != nil {
		return fmt.Errorf("consumer %s on stream %s: %w", settings.Durable, stream.CachedInfo().Config.Name, err)
	}
	c.current.Store(&found)
	c.created, c.streamCreated = found.CachedInfo().Created, stream.CachedInfo().Created
	return nil
}

// applyAckWait changes only a consumer that Volley made.
func (c *consumer) applyAckWait(ctx context.Context, stream jetstream.Stream, config Config) error {
	settings := c.info().Config
	if config.AckWait == 0 || config.AckWait == settings.AckWait {
		return nil
	}
	if settings.Metadata[wire.MetaFormat] == "" {
		config.Logger.Warn("--ack-wait is ignored, as the consumer is not Volley's to change", "ack_wait", settings.AckWait)
		return nil
	}
	settings.AckWait = config.AckWait
	updated, err := stream.UpdateConsumer(ctx, settings)
	if err != nil {
		return fmt.Errorf("--ack-wait: updating consumer %s: %w", settings.Durable, err)
	}
	c.current.Store(&updated)
	return nil
}

// addRescoring ends the rescoring where the live pipeline has got to.
func (c Config) addRescoring(ctx context.Context, stream jetstream.Stream, settings *jetstream.ConsumerConfig) error {
	info := stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return fmt.Errorf("--rescore-from: stream %s has %s retention, so it does not keep scored messages", info.Config.Name, info.Config.Retention)
	}
	until := info.State.LastSeq
	if live, err := stream.Consumer(ctx, c.Name); err == nil {
		until = live.CachedInfo().Delivered.Stream
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("consumer %s: %w", c.Name, err)
	}
	settings.Metadata[wire.MetaUntil] = strconv.FormatUint(until, 10)
	if c.Rescore.Time.IsZero() {
		settings.DeliverPolicy, settings.OptStartSeq = jetstream.DeliverByStartSequencePolicy, max(1, c.Rescore.Sequence)
	} else {
		settings.DeliverPolicy, settings.OptStartTime = jetstream.DeliverByStartTimePolicy, &c.Rescore.Time
	}
	return nil
}

func (c *consumer) joinRescoring(wanted jetstream.ConsumerConfig) (err error) {
	info := c.info()
	start := func(s jetstream.ConsumerConfig) string {
		if s.OptStartTime != nil {
			return s.OptStartTime.UTC().Format(time.RFC3339Nano)
		}
		return strconv.FormatUint(s.OptStartSeq, 10)
	}
	if start(info.Config) != start(wanted) {
		return fmt.Errorf("a rescoring from %s is not finished; go on with it by giving that to --rescore-from, or delete consumer %s", start(info.Config), info.Name)
	}
	c.generation = strconv.FormatInt(info.Created.UnixMicro(), 36)
	if c.until, err = strconv.ParseUint(info.Config.Metadata[wire.MetaUntil], 10, 64); err != nil {
		return fmt.Errorf("consumer %s is not one that a rescoring made; delete it, or choose another --name", info.Name)
	}
	return nil
}

// restore brings back a deleted consumer. On the same stream it goes on from
// the last known ack, and does not score the whole history again.
func (p *pipeline) restore() error {
	c := p.consumer
	stream, err := streams.Find(p.work, p.JetStream, p.Input)
	if lasted, _ := c.outage.Current(); errors.Is(err, jetstream.ErrStreamNotFound) && lasted > streamGrace {
		stream, err = streams.Ensure(p.work, p.JetStream, p.Input, p.Replicas)
	}
	if err != nil {
		return err
	}
	settings, info := p.consumerSettings(), stream.CachedInfo()
	if !info.Created.Equal(c.streamCreated) {
		p.ledger.disownBefore(info.Created)
	} else if info.Config.Retention == jetstream.LimitsPolicy {
		settings.DeliverPolicy, settings.OptStartSeq = jetstream.DeliverByStartSequencePolicy, c.info().AckFloor.Stream+1
	}
	return c.attach(p.work, stream, settings)
}

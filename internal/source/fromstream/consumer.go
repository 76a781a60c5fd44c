package fromstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
)

// infoTimeout bounds one question about the consumer.
const infoTimeout = 2 * time.Second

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

// info is what the broker last said.
func (c *consumer) info() *jetstream.ConsumerInfo { return c.get().CachedInfo() }

// scope is sinks.Result.Scope. A new consumer of the same name is meant to score anew, and so has another.
func (c *consumer) scope() string {
	info := c.info()
	if own := info.Config.Metadata[wire.MetaScope]; own != "" {
		return own
	}
	return fmt.Sprint(info.Stream, ":", info.Name, ":", info.Created.Unix())
}

func (c *consumer) refresh(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	return c.get().Info(ctx)
}

// ConsumerName is that of the durable consumer.
func (c Config) ConsumerName() string {
	if c.Rescore != nil {
		return c.Name + "-rescore"
	}
	return c.Name
}

func (c Config) consumerSettings() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable:       c.ConsumerName(),
		FilterSubject: c.Input,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       cmp.Or(c.AckWait, DefaultAckWait),
		// All workers share this limit, and each bounds itself.
		MaxAckPending: -1,
		Metadata: map[string]string{
			wire.MetaFormat:     wire.Format,
			wire.MetaOutput:     c.Output,
			wire.MetaDeadLetter: c.DeadLetter,
			wire.MetaScope:      nuid.Next(),
		},
	}
}

func openConsumer(ctx context.Context, config Config) (*consumer, error) {
	c := &consumer{
		outage:     outage.New(config.Logger, "cannot read the input; retrying", "reading the input again"),
		generation: "0",
		until:      math.MaxUint64,
	}
	if config.Consumer != nil {
		c.current.Store(&config.Consumer)
		return c, nil
	}
	stream, err := streams.Ensure(ctx, config.JetStream, config.Input, config.Replicas)
	if err != nil {
		return nil, err
	}
	if config.Rescore != nil {
		return c, c.attachRescoring(ctx, stream, config)
	}
	if err := c.attach(ctx, stream, config.consumerSettings()); err != nil {
		return nil, err
	}
	return c, c.applyAckWait(ctx, stream, config)
}

// attach uses the consumer if it exists, and else creates it.
func (c *consumer) attach(ctx context.Context, stream jetstream.Stream, settings jetstream.ConsumerConfig) error {
	found, err := stream.Consumer(ctx, settings.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		found, err = stream.CreateConsumer(ctx, settings)
	}
	if errors.Is(err, jetstream.ErrConsumerExists) {
		// Another worker was quicker.
		found, err = stream.Consumer(ctx, settings.Durable)
	}
	if err != nil {
		return fmt.Errorf("consumer %s on stream %s: %w", settings.Durable, stream.CachedInfo().Config.Name, err)
	}
	c.current.Store(&found)
	c.created = found.CachedInfo().Created
	c.streamCreated = stream.CachedInfo().Created
	return nil
}

// applyAckWait changes only a consumer that Volley made.
func (c *consumer) applyAckWait(ctx context.Context, stream jetstream.Stream, config Config) error {
	settings := c.info().Config
	if config.AckWait == 0 || config.AckWait == settings.AckWait {
		return nil
	}
	if settings.Metadata[wire.MetaFormat] == "" {
		warning := fmt.Sprintf("%s is ignored, as the consumer is not Volley's to change", setting.AckWait)
		config.Logger.Warn(warning, "ack_wait", settings.AckWait)
		return nil
	}
	settings.AckWait = config.AckWait
	updated, err := stream.UpdateConsumer(ctx, settings)
	if err != nil {
		return fmt.Errorf("%s: updating consumer %s: %w", setting.AckWait, settings.Durable, err)
	}
	c.current.Store(&updated)
	return nil
}

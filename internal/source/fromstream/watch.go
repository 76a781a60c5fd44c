package fromstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
)

// streamGrace lets whoever deleted the input stream create it again their way.
const streamGrace = 10 * time.Second

// coverageEvery is the seconds between looks at the streams that cover the input.
const coverageEvery = 5

// Run keeps the held messages alive, and watches the consumer.
func (s *Source) Run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	running.Go(func() { s.keepAlive(ctx) })
	running.Go(func() { s.keepAuditing(ctx) })
	fail(s.watch(ctx))
	running.Wait()
}

func (s *Source) keepAlive(ctx context.Context) {
	for {
		step := s.consumer.info().Config.AckWait / 6
		if !outage.Sleep(ctx, min(step, time.Second)) {
			return
		}
		if s.config.JetStream.Conn().IsConnected() {
			s.acks.keepAlive(time.Now().Add(-2 * step))
		}
	}
}

func (s *Source) watch(ctx context.Context) error {
	conn := s.config.JetStream.Conn()
	for second := 1; outage.Sleep(ctx, time.Second); second++ {
		if conn.IsClosed() {
			return errors.New("the connection to NATS was closed")
		}
		if !conn.IsConnected() {
			continue
		}
		if err := s.checkConsumer(ctx); err != nil {
			return err
		}
		if second%coverageEvery == 0 && s.config.Consumer == nil {
			s.checkCoverage(ctx)
		}
	}
	return nil
}

// checkCoverage notices a second stream for the input, created after the start.
func (s *Source) checkCoverage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	err := streams.CheckOneStream(ctx, s.config.JetStream, s.config.Input)
	if errors.Is(err, streams.ErrSeveralStreams) {
		s.coverage.Fail(err)
	} else if err == nil {
		s.coverage.Succeed()
	}
}

func (s *Source) checkConsumer(ctx context.Context) error {
	info, err := s.consumer.refresh(ctx)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return s.handleDeletion(ctx, err)
	}
	if err != nil {
		return nil //nolint:nilerr // A pull reports a broker that is away.
	}
	if s.config.Consumer == nil && !info.Created.Equal(s.consumer.created) {
		// Another worker has restored it already.
		s.restore(ctx)
		return nil
	}
	if err := streams.CheckMaxDeliver(info); err != nil {
		return err
	}
	if limit := info.Config.MaxAckPending; limit > 0 && info.NumAckPending >= limit {
		s.config.Flush()
	}
	if s.config.Rescore != nil {
		return s.checkRescoring(ctx, info)
	}
	return nil
}

func (s *Source) handleDeletion(ctx context.Context, err error) error {
	switch {
	case s.config.Consumer != nil:
		return fmt.Errorf("consumer %s: %w", s.consumer.info().Name, err)
	case s.config.Rescore != nil:
		// Another worker saw the end first.
		s.config.Finish()
	default:
		s.restore(ctx)
	}
	return nil
}

// restore brings back a deleted consumer. If that fails, the next check tries again.
func (s *Source) restore(ctx context.Context) {
	s.consumer.outage.Fail(fmt.Errorf("consumer %s was deleted", s.consumer.info().Name))
	if err := s.attachAgain(ctx); err != nil {
		s.consumer.outage.Fail(err)
	}
}

// attachAgain goes on from the last known ack if the stream is the same, and so
// does not score the whole history again.
func (s *Source) attachAgain(ctx context.Context) error {
	config := s.config
	lasted, _ := s.consumer.outage.Current()
	stream, err := streams.Find(ctx, config.JetStream, config.Input)
	if errors.Is(err, jetstream.ErrStreamNotFound) && lasted > streamGrace {
		stream, err = streams.Ensure(ctx, config.JetStream, config.Input, config.Replicas)
	}
	if err != nil {
		return err
	}
	settings := config.consumerSettings()
	info := stream.CachedInfo()
	if !info.Created.Equal(s.consumer.streamCreated) {
		s.acks.disownBefore(info.Created)
	} else if info.Config.Retention == jetstream.LimitsPolicy {
		settings.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		settings.OptStartSeq = s.consumer.info().AckFloor.Stream + 1
		settings.Metadata[wire.MetaScope] = s.consumer.scope()
	}
	return s.consumer.attach(ctx, stream, settings)
}

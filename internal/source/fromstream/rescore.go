package fromstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/wire"
)

// Start is where a rescoring starts: a sequence, or else a time.
type Start struct {
	Sequence uint64
	Time     time.Time
}

// attachRescoring starts a rescoring, or joins the one that is under way.
func (c *consumer) attachRescoring(ctx context.Context, stream jetstream.Stream, config Config) error {
	wanted, err := rescoringSettings(ctx, stream, config)
	if err != nil {
		return err
	}
	if err := c.attach(ctx, stream, wanted); err != nil {
		return err
	}
	info := c.info()
	if startOf(info.Config) != startOf(wanted) {
		return fmt.Errorf(
			"a rescoring from %s is not finished; go on with it by giving that to %s, or delete consumer %s",
			startOf(info.Config), setting.RescoreFrom, info.Name)
	}
	c.generation = strconv.FormatInt(info.Created.UnixMicro(), 36)
	c.until, err = strconv.ParseUint(info.Config.Metadata[wire.MetaUntil], 10, 64)
	if err != nil {
		return fmt.Errorf("consumer %s is not one that a rescoring made; delete it, or choose another %s",
			info.Name, setting.Name)
	}
	return nil
}

// rescoringSettings ends the rescoring where the live pipeline has got to.
func rescoringSettings(
	ctx context.Context, stream jetstream.Stream, config Config,
) (jetstream.ConsumerConfig, error) {
	settings := config.consumerSettings()
	info := stream.CachedInfo()
	if info.Config.Retention != jetstream.LimitsPolicy {
		return settings, fmt.Errorf("%s: stream %s has %s retention, so it does not keep scored messages",
			setting.RescoreFrom, info.Config.Name, info.Config.Retention)
	}
	until := info.State.LastSeq
	live, err := stream.Consumer(ctx, config.Name)
	if err == nil {
		until = live.CachedInfo().Delivered.Stream
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return settings, fmt.Errorf("consumer %s: %w", config.Name, err)
	}
	settings.Metadata[wire.MetaUntil] = strconv.FormatUint(until, 10)
	if config.Rescore.Time.IsZero() {
		settings.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		settings.OptStartSeq = max(1, config.Rescore.Sequence)
	} else {
		settings.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		settings.OptStartTime = &config.Rescore.Time
	}
	return settings, nil
}

func startOf(settings jetstream.ConsumerConfig) string {
	if settings.OptStartTime != nil {
		return settings.OptStartTime.UTC().Format(time.RFC3339Nano)
	}
	return strconv.FormatUint(settings.OptStartSeq, 10)
}

// checkRescoring deletes the consumer of a rescoring that has reached its end.
func (s *Source) checkRescoring(ctx context.Context, info *jetstream.ConsumerInfo) error {
	isEmpty := info.NumPending == 0 && info.NumAckPending == 0
	if !isEmpty && info.AckFloor.Stream < s.consumer.until {
		if info.NumPending == 0 {
			s.config.Flush()
		}
		return nil
	}
	s.config.Logger.Info("the rescoring is finished")
	err := s.config.JetStream.DeleteConsumer(ctx, info.Stream, info.Name)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("deleting consumer %s: %w", info.Name, err)
	}
	s.config.Finish()
	return nil
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// watch does the chores that no message triggers.
func (p *pipeline) watch(finish func()) {
	for sleep(p.work, time.Second) {
		if lasted, err := p.fleet.outage(); p.GiveUpAfter > 0 && lasted >= p.GiveUpAfter {
			p.abort(fmt.Errorf("the model has not answered a call for %s (--give-up-after): %w", p.GiveUpAfter, err))
		}
		p.ceiling.relax(p.batcher)
		if p.JetStream.Conn().IsClosed() {
			p.abort(errors.New("the connection to NATS was closed"))
		} else if p.JetStream.Conn().IsConnected() {
			p.checkConsumer(finish)
		}
	}
}

func (p *pipeline) checkConsumer(finish func()) {
	ctx, cancel := context.WithTimeout(p.work, 2*time.Second)
	defer cancel()
	before := p.consumer.info()
	info, err := p.consumer.get().Info(ctx)
	gone := errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
	switch {
	case gone && p.Consumer != nil:
		p.abort(fmt.Errorf("consumer %s: %w", before.Name, err))
	case gone && p.Rescore != nil:
		finish()
	case gone, err == nil && p.Consumer == nil && !info.Created.Equal(p.consumer.created):
		p.consumer.outage.Fail(fmt.Errorf("consumer %s was deleted", before.Name))
		if err := p.restore(); err != nil {
			p.consumer.outage.Fail(err)
		}
	case err != nil:
		// A pull reports a broker that is away.
	case p.Rescore != nil && (info.AckFloor.Stream >= p.consumer.until || info.NumPending == 0 && info.NumAckPending == 0):
		p.log.Info("the rescoring is finished")
		if err := p.JetStream.DeleteConsumer(ctx, info.Stream, info.Name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			p.abort(fmt.Errorf("deleting consumer %s: %w", info.Name, err))
		}
		finish()
	case info.Config.MaxAckPending > 0 && info.NumAckPending >= info.Config.MaxAckPending, p.Rescore != nil && info.NumPending == 0:
		// No more will come until some worker's sinks let it ack.
		p.flush()
	}
}

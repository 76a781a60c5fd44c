package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/sinks"
)

// pullWait is short, so that a drain can let the last pull run out and strand no
// message on its way, and a pull lost with its leader is soon replaced.
const pullWait = 500 * time.Millisecond

// pull asks for only as much as there is room for, as AckWait runs from delivery.
func (p *pipeline) pull(ctx context.Context, arrivals chan<- *held) {
	backoff := outage.Backoff()
	received := 0
	for {
		count := p.awaitRoom(ctx)
		if count == 0 {
			return
		}
		if received == 0 {
			// The next message may be too large for the byte bound.
			count = 1
		}
		var err error
		if received, err = p.fetch(count, arrivals); err == nil {
			p.consumer.outage.Succeed()
			backoff.Reset()
			continue
		}
		if p.JetStream.Conn().IsConnected() && ctx.Err() == nil {
			p.consumer.outage.Fail(err)
		}
		sleep(ctx, backoff.NextBackOff())
	}
}

// awaitRoom returns how many messages to ask for, or 0 when ctx has ended.
func (p *pipeline) awaitRoom(ctx context.Context) int {
	// Not every change wakes the puller: that would cost a switch for each message.
	tick := time.NewTicker(rateWindow)
	defer tick.Stop()
	for ctx.Err() == nil {
		limit := maxHeld
		if own := p.consumer.info().Config.MaxAckPending; own > 0 {
			limit = min(limit, own)
		}
		if _, storing := p.window.stages(); storing > limit*3/4 {
			p.flush()
		}
		_, away := p.fleet.outage()
		d := demand{rows: p.rowsWanted(), messages: limit, unwritten: limit, paused: away != nil}
		if p.spec.Computes && !d.paused {
			d.unwritten = maxInProcess
		}
		if count := p.window.room(d, time.Now()); count > 0 {
			return count
		}
		select {
		case <-p.window.freed:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
	return 0
}

func (p *pipeline) fetch(count int, arrivals chan<- *held) (received int, err error) {
	limits := p.consumer.info().Config
	count = min(count, cmp.Or(limits.MaxRequestBatch, math.MaxInt))
	options := []jetstream.FetchOpt{jetstream.FetchMaxWait(min(pullWait, cmp.Or(limits.MaxRequestExpires, pullWait)))}
	if count > 1 {
		options = append(options, jetstream.FetchMaxBytes(min(p.window.pullBytes(), cmp.Or(limits.MaxRequestMaxBytes, math.MaxInt))))
	}
	batch, err := p.consumer.get().Fetch(count, options...)
	if err != nil {
		return 0, err
	}
	// Even when the pipeline has failed: an open pull would take back what is handed back.
	for msg := range batch.Messages() {
		p.receive(msg, arrivals)
		received++
	}
	return received, ignoreRoutine(batch.Error())
}

func ignoreRoutine(err error) error {
	if errors.Is(err, jetstream.ErrBatchCompleted) || errors.Is(err, jetstream.ErrConsumerLeadershipChanged) {
		return nil
	}
	return err
}

func (p *pipeline) receive(msg jetstream.Msg, arrivals chan<- *held) {
	meta, err := msg.Metadata()
	if err != nil {
		return
	}
	if meta.Sequence.Stream > p.consumer.until {
		_ = msg.Ack()
		return
	}
	h := &held{
		source:  sinks.Source{Stream: meta.Stream, Sequence: meta.Sequence.Stream, Time: meta.Timestamp},
		arrived: time.Now(), subject: msg.Subject(), header: msg.Headers(), payload: msg.Data(),
	}
	if p.ledger.hold(h, msg.Reply()) {
		h.span = p.tracer.process(h)
		p.metrics.consumed.Add(1)
		h.payloadBytes = len(h.payload) + headerBytes(h.header)
		p.window.arrive(h.payloadBytes)
		arrivals <- h
	}
}

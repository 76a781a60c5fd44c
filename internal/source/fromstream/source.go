// Package fromstream is a JetStream consumer as the source of the engine.
package fromstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

const (
	// DefaultAckWait is that of a new consumer.
	DefaultAckWait = 15 * time.Second
	// pullWait is short, so that a drain can let the last pull run out and strand no
	// message on its way, and a pull lost with its leader is soon replaced.
	pullWait = 500 * time.Millisecond
)

// Config describes a Source.
type Config struct {
	jet.Config
	Consumer jetstream.Consumer
	AckWait  time.Duration
	Rescore  *Start
	// MaxMessageBytes bounds what one message may decode to.
	MaxMessageBytes int

	// Recent, if set, is kept up to date.
	Recent *Recent

	// Flush is called when no more messages will come until some are acked.
	Flush func()
	// Finish is called when a rescoring has reached its end.
	Finish func()
	// Lost stores the news that the broker has removed unscored input.
	Lost func(context.Context, streams.Loss) error
}

// Source is an engine.Source. Each message is one work.
type Source struct {
	config   Config
	consumer *consumer
	acks     *acks
	parser   *message.Parser
	tracer   *jet.Tracer
	consumed atomic.Int64
	coverage *outage.Log
	audit    audit

	// These belong to Pull.
	backoff      backoff.BackOff
	lastWasEmpty bool
	scope        string
}

// Open finds the consumer, or creates it.
func Open(ctx context.Context, config Config) (*Source, error) {
	consumer, err := openConsumer(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Source{
		config:       config,
		consumer:     consumer,
		acks:         newAcks(config.JetStream.Conn()),
		parser:       message.NewParser(config.MaxMessageBytes),
		tracer:       jet.NewTracer(config.Route),
		coverage:     outage.New(config.Logger, "some input is not being read", "all input is read again"),
		backoff:      outage.Backoff(),
		lastWasEmpty: true,
	}
	return s, nil
}

// DeclareMetrics is called once.
func (s *Source) DeclareMetrics(set *metrics.Set) {
	set.Counter("messaging.client.consumed.messages", "{message}", "Messages delivered to the worker.",
		func(report metrics.Report) {
			report(s.consumed.Load(), "messaging.system", "nats", "messaging.operation.name", "process",
				"messaging.destination.name", s.config.Input)
		})
	set.Counter("volley.lost_messages", "{message}", "Messages that the broker has removed before they were scored.",
		func(report metrics.Report) { report(s.audit.lost.Load()) })
	set.Gauge("volley.consumer.lag", "{message}", "Messages that no worker has acked yet.",
		func(report metrics.Report) {
			info := s.consumer.info()
			report(int64(info.NumPending) + int64(info.NumAckPending))
		})
}

// Limit implements engine.Source.
func (s *Source) Limit() int {
	if limit := s.consumer.info().Config.MaxAckPending; limit > 0 {
		return limit
	}
	return engine.MaxWorks
}

// Pull asks for only as much as there is room for, as AckWait runs from delivery.
func (s *Source) Pull(ctx context.Context, room engine.Room, deliver func(*engine.Work)) error {
	if s.lastWasEmpty {
		// The next message may be too large for the bound on bytes.
		room.Works = 1
	}
	received, err := s.fetch(room, deliver)
	s.lastWasEmpty = received == 0
	if err == nil {
		s.consumer.outage.Succeed()
		s.backoff.Reset()
		return nil
	}
	if s.config.JetStream.Conn().IsConnected() && ctx.Err() == nil {
		s.consumer.outage.Fail(err)
	}
	outage.Sleep(ctx, s.backoff.NextBackOff())
	return nil
}

func (s *Source) fetch(room engine.Room, deliver func(*engine.Work)) (received int, err error) {
	limits := s.consumer.info().Config
	count := min(room.Works, cmp.Or(limits.MaxRequestBatch, math.MaxInt))
	wait := min(pullWait, cmp.Or(limits.MaxRequestExpires, pullWait))
	options := []jetstream.FetchOpt{jetstream.FetchMaxWait(wait)}
	if count > 1 {
		maxBytes := min(room.Bytes, cmp.Or(limits.MaxRequestMaxBytes, math.MaxInt))
		options = append(options, jetstream.FetchMaxBytes(maxBytes))
	}
	batch, err := s.consumer.get().Fetch(count, options...)
	if err != nil {
		return 0, err
	}
	s.scope = s.consumer.scope()
	// Read to the end even when the engine stops: an open pull would take back what is handed back.
	for msg := range batch.Messages() {
		received++
		if w := s.newWork(msg); w != nil {
			deliver(w)
		}
	}
	err = batch.Error()
	if errors.Is(err, jetstream.ErrBatchCompleted) || errors.Is(err, jetstream.ErrConsumerLeadershipChanged) {
		return received, nil
	}
	return received, err
}

// newWork returns nil for a message that is not to be scored.
func (s *Source) newWork(msg jetstream.Msg) *engine.Work {
	meta, err := msg.Metadata()
	if err != nil {
		return nil
	}
	if meta.Sequence.Stream > s.consumer.until {
		// It is past the end of a rescoring.
		_ = msg.Ack()
		return nil
	}
	d := &jet.Delivery{
		Source:     sinks.Source{Stream: meta.Stream, Sequence: meta.Sequence.Stream, Time: meta.Timestamp},
		Subject:    msg.Subject(),
		Header:     msg.Headers(),
		Generation: s.consumer.generation,
		Scope:      s.scope,
	}
	w := engine.NewWork()
	isNew := s.acks.hold(d.Source, msg.Reply(), w.Received)
	if !isNew {
		return nil
	}
	w.Origin = d
	w.ID = d.Source.Sequence ^ uint64(d.Source.Time.UnixNano())<<20
	w.Payload = msg.Data()
	w.Bytes = len(w.Payload) + jet.HeaderBytes(d.Header)
	s.tracer.StartProcess(w)
	s.consumed.Add(1)
	return w
}

// Decode implements engine.Source.
func (s *Source) Decode(w *engine.Work) error {
	w.ReuseTable()
	from := jet.DeliveryOf(w)
	from.Format = message.FormatOf(from.Header, w.Payload)
	extraBytes, err := s.parser.ParseInto(&w.Table, from.Format, w.Payload)
	if err != nil {
		return fmt.Errorf("the message is unreadable: %w", err)
	}
	w.Grow(extraBytes)
	from.First, err = jet.ParseFirst(from.Header.Get(wire.HeaderFirst))
	if err == nil {
		err = from.First.Check(w.Table.Rows())
	}
	if err != nil {
		from.First = jet.First{}
		return err
	}
	s.config.Recent.note(w)
	return nil
}

// Ack implements engine.Source.
func (s *Source) Ack(w *engine.Work) {
	w.Span.End()
	s.acks.ack(jet.DeliveryOf(w).Source)
}

// HandBack implements engine.Source.
func (s *Source) HandBack() {
	if count := s.acks.handBack(); count > 0 {
		s.config.Logger.Info("handed unfinished messages back", "messages", count)
	}
}

// Problem says why the input cannot be read, or is nil.
func (s *Source) Problem() error {
	if !s.config.JetStream.Conn().IsConnected() {
		return errors.New("not connected")
	}
	_, err := s.consumer.outage.Current()
	return err
}

// Warning says why input is left unread though the broker works, or is nil.
func (s *Source) Warning() error {
	if info := s.consumer.info(); info.Paused {
		return fmt.Errorf("consumer %s is paused", info.Name)
	}
	_, err := s.coverage.Current()
	return errors.Join(err, s.Loss().Alarm())
}

// Backlog asks the broker how many messages no worker has had yet, and how many
// some worker holds.
func (s *Source) Backlog(ctx context.Context) (undelivered, unacked int, err error) {
	info, err := s.consumer.refresh(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int(info.NumPending), info.NumAckPending, nil
}

// Package jet is JetStream at the edge of the engine: a [Source] that reads a
// consumer, and an [Output] that stores results and dead letters. The packages
// below it hold all else that knows the broker.
package jet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/sinks"
)

const (
	// DefaultAckWait is that of a new consumer.
	DefaultAckWait = 15 * time.Second
	// pullWait is short, so that a drain can let the last pull run out and strand no
	// message on its way, and a pull lost with its leader is soon replaced.
	pullWait = 500 * time.Millisecond
)

// Config is what a Source and its Output share. pipeline.Config documents the fields.
type Config struct {
	JetStream jetstream.JetStream
	streams.Route
	Replicas int
	Logger   *slog.Logger
}

// SourceConfig describes a Source.
type SourceConfig struct {
	Config
	Consumer jetstream.Consumer
	AckWait  time.Duration
	Rescore  *Start
	// MaxMessageBytes bounds what one message may decode to.
	MaxMessageBytes int

	// Expected are the keys of JSON that feed the model.
	Expected []jsonl.Expected
	// Recent, if set, is kept up to date.
	Recent *Recent

	// Flush is called when no more messages will come until some are acked.
	Flush func()
	// Finish is called when a rescoring has reached its end.
	Finish func()
}

// Source is an engine.Source. Each message is one work.
type Source struct {
	config   SourceConfig
	consumer *consumer
	acks     *acks
	parser   *message.Parser
	tracer   *tracer
	consumed atomic.Int64
	coverage *outage.Log

	// These belong to Pull.
	backoff      backoff.BackOff
	lastWasEmpty bool
}

// delivery is a message, without its payload. It is a work's Origin.
type delivery struct {
	source  sinks.Source
	subject string
	header  nats.Header
	// format is known once the message is decoded.
	format message.Format
	// generation goes into message ids.
	generation string
}

func deliveryOf(w *engine.Work) *delivery { return w.Origin.(*delivery) }

// String names the message for people.
func (d *delivery) String() string { return fmt.Sprintf("%s:%d", d.source.Stream, d.source.Sequence) }

// OpenSource finds the consumer, or creates it.
func OpenSource(ctx context.Context, config SourceConfig) (*Source, error) {
	consumer, err := openConsumer(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Source{
		config:       config,
		consumer:     consumer,
		acks:         newAcks(config.JetStream.Conn()),
		parser:       message.NewParser(config.MaxMessageBytes, config.Expected),
		tracer:       newTracer(config.Route),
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
	d := &delivery{
		source:     sinks.Source{Stream: meta.Stream, Sequence: meta.Sequence.Stream, Time: meta.Timestamp},
		subject:    msg.Subject(),
		header:     msg.Headers(),
		generation: s.consumer.generation,
	}
	w := engine.NewWork()
	isNew := s.acks.hold(d.source, msg.Reply(), w.Received)
	if !isNew {
		return nil
	}
	w.Origin = d
	w.ID = d.source.Sequence ^ uint64(d.source.Time.UnixNano())<<20
	w.Payload = msg.Data()
	w.Bytes = len(w.Payload) + headerBytes(d.header)
	s.tracer.startProcess(w)
	s.consumed.Add(1)
	return w
}

// Decode implements engine.Source.
func (s *Source) Decode(w *engine.Work) error {
	w.ReuseTable()
	from := deliveryOf(w)
	from.format = message.FormatOf(from.header, w.Payload)
	extraBytes, err := s.parser.ParseInto(&w.Table, from.format, w.Payload)
	if err != nil {
		return fmt.Errorf("the message is unreadable: %w", err)
	}
	w.Grow(extraBytes)
	s.config.Recent.note(w)
	return nil
}

// Ack implements engine.Source.
func (s *Source) Ack(w *engine.Work) {
	w.Span.End()
	s.acks.ack(deliveryOf(w).source)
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
	return err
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

// Package tostream is the output of a stream: it stores dead letters, and publishes results.
package tostream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/toroutes"
	"github.com/volley-inference/volley/internal/output/tosinks"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// sinkSampleGap keeps the timing of sinks off the cost of each message.
const sinkSampleGap = time.Millisecond

const limitsEvery = 2 * time.Second

// Config describes an Output.
type Config struct {
	jet.Config
	Sinks  tosinks.Sinks
	Shares plan.Shares
	// Format is that of results and dead letters. If it is empty, each has that of its input.
	Format message.Format
	// Routes, if set, get each result too.
	Routes *toroutes.Routes
	// Model is the name in the headers, and Version stands in for a work that has none.
	Model   string
	Version func() string
}

// Output is the engine.Output for the works of a stream. It stores failed rows
// as dead letters, and then the result in every sink.
type Output struct {
	sinks tosinks.Sinks
	// published is nil if there is no output subject.
	published   *publish.Publisher
	subject     string
	routes      *toroutes.Routes
	js          jetstream.JetStream
	format      message.Format
	deadLetters *deadLetters
	headers     *headers
	tracer      *jet.Tracer
	// slow runs what must not hold up the goroutine that scored the work.
	slow background

	sinkTime   metrics.Histogram
	lastSample atomic.Int64
}

// Open creates the streams that are missing. The caller closes the Output.
func Open(ctx context.Context, config Config) (*Output, error) {
	deadLetters, err := openDeadLetters(ctx, config.Config)
	if err != nil {
		return nil, err
	}
	o := &Output{
		sinks:       config.Sinks,
		routes:      config.Routes,
		format:      config.Format,
		deadLetters: deadLetters,
		headers:     newHeaders(config, deadLetters.publisher.Limit()),
		js:          config.JetStream,
		tracer:      jet.NewTracer(config.Route),
	}
	deadLetters.publisher.LimitMemory(config.Shares.Source / 2)
	sinkBytes := config.Shares.Output / (len(config.Sinks) + min(1, len(config.Output)))
	o.sinks.LimitMemory(sinkBytes)
	if config.Output == "" {
		return o, nil
	}
	stream, err := streams.Ensure(ctx, config.JetStream, config.Output, config.Replicas)
	if err == nil {
		o.subject = config.Output
		o.published, err = publish.New(config.JetStream.Conn(), config.Logger)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	o.published.LimitMemory(sinkBytes)
	o.published.SetLimit(streams.MaxMessage(config.JetStream, stream))
	return o, nil
}

// DeclareMetrics is called once, before the first Store.
func (o *Output) DeclareMetrics(set *metrics.Set) {
	o.sinkTime = set.Histogram("volley.sink.duration", "s",
		"Time until all sinks have stored a result, sampled.", metrics.Seconds)
	set.Counter("volley.dead_letters", "{message}", "Dead letters stored.",
		func(report metrics.Report) { report(o.DeadLetters()) })
}

// Store implements engine.Output.
func (o *Output) Store(ctx context.Context, w *engine.Work, done func(*engine.Work, error)) {
	isAwaited := func() bool { return jet.DeliveryOf(w).Header.Get(wire.HeaderJob) != "" }
	if w.Err == nil && w.Rows() == 0 && w.SkippedRows() > 0 && !isAwaited() {
		done(w, nil)
		return
	}
	if w.Err == nil && w.FailedRows == 0 {
		o.write(ctx, w, done)
		return
	}
	// The result waits for as long as the dead letters are full.
	w.Grow(w.Result.Size())
	o.slow.start(func() {
		letters := o.deadLetters.lettersOf(w)
		w.Reason = errtext.OneLine(letters[0].reason)
		err := o.storeLetters(ctx, w, letters)
		// A work that was rejected, be it only now by lettersOf, has no result.
		if err != nil || w.Err != nil {
			done(w, err)
			return
		}
		o.write(ctx, w, done)
	})
}

// write gives the result to every sink.
func (o *Output) write(ctx context.Context, w *engine.Work, done func(*engine.Work, error)) {
	writing := &writing{output: o, ctx: ctx, work: w, done: done, began: time.Now()}
	writing.span = o.tracer.StartSend(w)
	// This function holds one answer back, so that the work is not acked under it.
	writing.unanswered.Store(1)
	header := o.headers.make(w, coversResult)
	jet.Inject(writing.span, header)
	if len(o.sinks) > 0 {
		writing.unanswered.Add(1)
		o.sinks.Write(ctx, forSinks(w, header), &w.Result, writing.answer)
	}
	if o.routes != nil && len(w.Result.Routed) > 0 {
		writing.unanswered.Add(1)
		o.routes.Publish(ctx, &w.Result, placeOf(w), header, writing.answer)
	}
	if o.published != nil {
		writing.unanswered.Add(1)
		writing.publish(header)
	}
	w.Release()
	writing.answer(nil)
}

func forSinks(w *engine.Work, header nats.Header) sinks.Result {
	from := jet.DeliveryOf(w)
	r := sinks.Result{ID: header[jetstream.MsgIDHeader][0], Source: from.Source, Scope: from.Scope, Header: header}
	if from.First.Sequence > 0 || w.SkippedRows() > 0 {
		r.First = new(placeOf(w))
	}
	return r
}

// placeOf is where the rows that were not skipped stood when they first came.
func placeOf(w *engine.Work) sinks.First {
	place := jet.DeliveryOf(w).Place()
	numbers := place.Numbers(w.Rows() + w.SkippedRows())
	for row := range w.Rows() {
		numbers[row] = numbers[w.InputRows().Of(row)]
	}
	return sinks.First{Sequence: place.Sequence, Time: place.Time, Rows: numbers[:w.Rows()]}
}

func (o *Output) formatOf(w *engine.Work) message.Format {
	return cmp.Or(o.format, jet.DeliveryOf(w).Format)
}

// relabel keeps the input's content type from being carried to data in another format.
func (o *Output) relabel(w *engine.Work, header nats.Header, data []byte) nats.Header {
	if o.formatOf(w) == jet.DeliveryOf(w).Format {
		return header
	}
	header = maps.Clone(header)
	message.Label(header, data)
	return header
}

// writing is a result that the sinks have.
type writing struct {
	output *Output
	ctx    context.Context
	work   *engine.Work
	done   func(*engine.Work, error)

	began      time.Time
	span       trace.Span
	unanswered atomic.Int32

	mu      sync.Mutex
	refused map[int]bool
}

// answer takes that of one sink.
func (w *writing) answer(err error) {
	if err != nil {
		w.fail(err)
		return
	}
	if w.unanswered.Add(-1) == 0 {
		w.output.timeSinks(w.began)
		w.span.End()
		w.done(w.work, nil)
	}
}

// fail makes a dead letter of rows that a sink refuses. Any other error stops the engine.
func (w *writing) fail(err error) {
	refused, isRefusal := errors.AsType[sinks.Refused](err)
	if !isRefusal && errors.Is(err, publish.ErrTooLarge) {
		// The limit has been lowered since the result was cut to it.
		for row := range w.work.Rows() {
			refused = append(refused, sinks.Refusal{Row: row, Reason: err.Error()})
		}
	} else if !isRefusal {
		w.done(w.work, fmt.Errorf("storing the result of %s: %w", jet.DeliveryOf(w.work), err))
		return
	}
	if len(refused) == 0 {
		w.answer(nil)
		return
	}
	refused = slices.Clone(refused)
	for i := 0; i < len(refused) && w.work.SkippedRows() > 0; i++ {
		refused[i].Row = w.work.InputRows().Of(min(max(0, refused[i].Row), w.work.Rows()-1))
	}
	o := w.output
	o.slow.start(func() {
		letters := o.deadLetters.lettersOfRefused(w.ctx, jet.DeliveryOf(w.work), refused)
		if err := o.storeLetters(w.ctx, w.work, letters); err != nil {
			w.done(w.work, err)
			return
		}
		w.countRefused(refused, letters[0].reason)
		w.answer(nil)
	})
}

// countRefused counts a row once, however many sinks refuse it.
func (w *writing) countRefused(refused sinks.Refused, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refused == nil {
		w.refused = map[int]bool{}
	}
	for _, refusal := range refused {
		w.refused[refusal.Row] = true
	}
	w.work.RefusedRows = min(len(w.refused), w.work.Rows()-w.work.FailedRows)
	w.work.Reason = errtext.OneLine(reason)
}

func (o *Output) storeLetters(ctx context.Context, w *engine.Work, letters []letter) error {
	for _, l := range letters {
		if err := o.storeLetter(ctx, w, l); err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) storeLetter(ctx context.Context, w *engine.Work, l letter) error {
	header := o.headers.make(w, l.covers)
	if l.failed == wire.FailedRows && o.formatOf(w) != jet.DeliveryOf(w).Format {
		// Rows that the other format cannot hold stay as they came.
		if converted, err := message.Convert(l.data, o.format); err == nil {
			l.data = converted
			message.Label(header, converted)
		}
	}
	jet.Inject(w.Span, header)
	metrics.MarkFailed(w.Span, "failed_"+l.failed)
	return o.deadLetters.store(ctx, jet.DeliveryOf(w), l, header)
}

func (o *Output) timeSinks(began time.Time) {
	tick := began.UnixNano() / int64(sinkSampleGap)
	if o.lastSample.Swap(tick) != tick {
		o.sinkTime.Record(time.Since(began).Seconds())
	}
}

// Run follows the limits of the streams, and outlasts the dead letters that are being stored.
func (o *Output) Run(ctx context.Context, _ func(error)) {
	for outage.Sleep(ctx, limitsEvery) {
		o.renewLimit(ctx, o.deadLetters.publisher, o.deadLetters.subject)
		if o.published != nil {
			o.renewLimit(ctx, o.published, o.subject)
		}
	}
	o.slow.wait()
}

func (o *Output) renewLimit(ctx context.Context, publisher *publish.Publisher, subject string) {
	if stream, err := streams.Find(ctx, o.js, subject); err == nil {
		publisher.SetLimit(streams.MaxMessage(o.js, stream))
	}
}

// Flush implements engine.Output.
func (o *Output) Flush() {
	o.sinks.Flush()
}

// DeadLetters counts those that were stored.
func (o *Output) DeadLetters() int64 { return o.deadLetters.stored.Load() }

// Problem says why the dead letters or a sink are not storing, or is nil.
func (o *Output) Problem() error {
	_, err := o.deadLetters.publisher.Outage.Current()
	if err == nil && o.published != nil {
		_, err = o.published.Outage.Current()
	}
	if err == nil && o.routes != nil {
		err = o.routes.Problem()
	}
	return cmp.Or(err, o.sinks.Problem())
}

// Close abandons what is not yet stored. It leaves the Config's sinks open.
func (o *Output) Close() {
	if o.published != nil {
		o.published.Close()
	}
	o.deadLetters.publisher.Close()
}

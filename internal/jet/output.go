package jet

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
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// sinkSampleGap keeps the timing of sinks off the cost of each message.
const sinkSampleGap = time.Millisecond

// TableSink is a built-in sink. It takes a result as a table, and needs no Data.
type TableSink interface {
	// WriteTable is Write. The sink may keep the table, but not change it.
	WriteTable(ctx context.Context, r sinks.Result, t *result.Table, done func(error))
}

// Buffered is a built-in sink, whose buffers count against the pipeline's memory.
type Buffered interface {
	// LimitMemory comes before the pipeline's first result.
	LimitMemory(bytes int)
}

// OutputConfig describes an Output.
type OutputConfig struct {
	Config
	Sinks []sinks.Sink
	// Memory is the pipeline's. The buffers of all sinks get an eighth of it.
	Memory int
	// Format is that of results and dead letters. If it is empty, each has that of its input.
	Format message.Format
	// Model is the name in the headers, and Version stands in for a work that has none.
	Model   string
	Version func() string
}

// Output is the engine.Output for the works of a [Source]. It stores failed rows
// as dead letters, and then the result in every sink.
type Output struct {
	sinks []sinks.Sink
	// published is the sink of the output subject. It is nil if there is none.
	published   *sinks.JetStream
	maxMessage  int
	format      message.Format
	deadLetters *deadLetters
	headers     *headers
	tracer      *tracer
	// slow runs what must not hold up the goroutine that scored the work.
	slow background

	sinkTime   metrics.Histogram
	lastSample atomic.Int64
}

// OpenOutput creates the streams that are missing. The caller closes the Output.
func OpenOutput(ctx context.Context, config OutputConfig) (*Output, error) {
	deadLetters, err := openDeadLetters(ctx, config.Config)
	if err != nil {
		return nil, err
	}
	o := &Output{
		sinks:       slices.Clone(config.Sinks),
		format:      config.Format,
		deadLetters: deadLetters,
		headers:     newHeaders(config, deadLetters.maxMessage),
		tracer:      newTracer(config.Route),
	}
	deadLetters.publisher.LimitMemory(config.Memory / 32)
	sinkBytes := config.Memory / 8 / (len(config.Sinks) + min(1, len(config.Output)))
	for _, sink := range config.Sinks {
		if buffered, ok := sink.(Buffered); ok {
			buffered.LimitMemory(sinkBytes)
		}
	}
	if config.Output == "" {
		return o, nil
	}
	stream, err := streams.Ensure(ctx, config.JetStream, config.Output, config.Replicas)
	if err == nil {
		o.maxMessage = streams.MaxMessage(config.JetStream, stream)
		o.published, err = sinks.NewJetStream(ctx, config.JetStream, config.Output, config.Logger)
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	o.published.LimitMemory(sinkBytes)
	o.sinks = append(o.sinks, o.published)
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
	if w.Err == nil && w.FailedRows == 0 {
		o.write(ctx, w, done)
		return
	}
	// The result waits for as long as the dead letters are full.
	w.Grow(w.Result.Size())
	o.slow.start(func() {
		l := letterOf(w)
		w.Reason = errtext.OneLine(l.reason)
		err := o.storeLetter(ctx, w, l)
		// A work that was rejected, be it only now by letterOf, has no result.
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
	writing.span = o.tracer.startSend(w)
	// The one more is this function's, so that the work is not acked under it.
	writing.unanswered.Store(int32(len(o.sinks)) + 1)

	header := o.headers.make(w, coversResult)
	inject(writing.span, header)
	r := sinks.Result{
		Kept:   w.Result.Kept,
		ID:     header[jetstream.MsgIDHeader][0],
		Source: deliveryOf(w).source,
		Header: header,
	}
	var copied *result.Table
	answer := writing.answer
	for i, sink := range o.sinks {
		isPublished := o.published != nil && i == len(o.sinks)-1
		if isPublished && o.formatOf(w) == message.JSON {
			writing.publishJSON(header)
			continue
		}
		if tableSink, ok := sink.(TableSink); ok {
			if copied == nil {
				copied = &result.Table{Table: w.Result.Clone(), Kept: r.Kept}
			}
			tableSink.WriteTable(ctx, r, copied, answer)
			continue
		}
		if r.Data == nil {
			r.Data = ipc.Encode(&w.Result.Table)
		}
		if isPublished {
			r.Header = o.relabel(w, header, r.Data)
		}
		sink.Write(ctx, r, answer)
	}
	w.Release()
	answer(nil)
}

func (o *Output) formatOf(w *engine.Work) message.Format {
	return cmp.Or(o.format, deliveryOf(w).format)
}

// relabel keeps the input's content type from being carried to data in another format.
func (o *Output) relabel(w *engine.Work, header nats.Header, data []byte) nats.Header {
	if o.formatOf(w) == deliveryOf(w).format {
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
	if !isRefusal {
		w.done(w.work, fmt.Errorf("storing the result of %s: %w", deliveryOf(w.work), err))
		return
	}
	if len(refused) == 0 {
		w.answer(nil)
		return
	}
	o := w.output
	o.slow.start(func() {
		letter := o.deadLetters.letterOfRefused(w.ctx, deliveryOf(w.work), refused)
		if err := o.storeLetter(w.ctx, w.work, letter); err != nil {
			w.done(w.work, err)
			return
		}
		w.countRefused(refused, letter.reason)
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

func (o *Output) storeLetter(ctx context.Context, w *engine.Work, l letter) error {
	header := o.headers.make(w, l.covers)
	if l.failed == wire.FailedRows && o.formatOf(w) != deliveryOf(w).format {
		// Rows that the other format cannot hold stay as they came.
		if converted, err := message.Convert(l.data, o.format); err == nil {
			l.data = converted
			message.Label(header, converted)
		}
	}
	inject(w.Span, header)
	metrics.MarkFailed(w.Span, "failed_"+l.failed)
	return o.deadLetters.store(ctx, deliveryOf(w), l, header)
}

func (o *Output) timeSinks(began time.Time) {
	tick := began.UnixNano() / int64(sinkSampleGap)
	if o.lastSample.Swap(tick) != tick {
		o.sinkTime.Record(time.Since(began).Seconds())
	}
}

// Run outlasts the dead letters that are being stored.
func (o *Output) Run(ctx context.Context, _ func(error)) {
	<-ctx.Done()
	o.slow.wait()
}

// Flush implements engine.Output.
func (o *Output) Flush() {
	for _, sink := range o.sinks {
		sink.Flush()
	}
}

// DeadLetters counts those that were stored.
func (o *Output) DeadLetters() int64 { return o.deadLetters.stored.Load() }

// Problem says why the dead letters or a sink are not storing, or is nil.
func (o *Output) Problem() error {
	_, err := o.deadLetters.publisher.Outage.Current()
	for _, sink := range o.sinks {
		if troubled, ok := sink.(sinks.Troubled); ok && err == nil {
			err = troubled.Problem()
		}
	}
	return err
}

// Close abandons what is not yet stored. It leaves the Config's sinks open.
func (o *Output) Close() {
	if o.published != nil {
		o.published.Close()
	}
	o.deadLetters.publisher.Close()
}

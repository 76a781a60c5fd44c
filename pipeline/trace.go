package pipeline

import (
	"context"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var (
	consumerSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer)}
	producerSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindProducer)}
)

// tracer makes the spans. With no provider they record nothing, but still carry
// the producer's context on.
type tracer struct {
	trace.Tracer
	// hasProvider goes by the start of the pipeline.
	hasProvider                      bool
	processName, inferName, sendName string
	pipeline, model, output          string
}

func newTracer(p *pipeline) *tracer {
	// This span is never ended, and so never exported.
	_, trial := otel.Tracer(instrumentation).Start(context.Background(), "trial")
	return &tracer{
		Tracer: otel.Tracer(instrumentation), hasProvider: trial.SpanContext().IsValid(), pipeline: p.Name, model: p.spec.Name, output: p.Output,
		processName: "process " + p.Input, inferName: "infer " + p.Name, sendName: strings.TrimSpace("send " + p.Output),
	}
}

// traceHeaders reads keys in any case, as NATS keeps the case that a client gave.
type traceHeaders nats.Header

func (h traceHeaders) Get(key string) string {
	for name, values := range h {
		if strings.EqualFold(name, key) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}

func (h traceHeaders) Set(key, value string) { h[key] = []string{value} }

func (h traceHeaders) Keys() []string { return nil }

func isTraceHeader(key string) bool {
	return strings.EqualFold(key, "traceparent") || strings.EqualFold(key, "tracestate")
}

func within(span trace.Span) context.Context {
	return trace.ContextWithSpan(context.Background(), span)
}

func inject(span trace.Span, header nats.Header) {
	if span.SpanContext().IsValid() {
		propagation.TraceContext{}.Inject(within(span), traceHeaders(header))
	}
}

func messaging(operation, subject string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.system", "nats"), attribute.String("messaging.destination.name", subject),
		attribute.String("messaging.operation.name", operation), attribute.String("messaging.operation.type", operation),
	}
}

// process starts the span that lasts from a message's delivery to its ack.
func (t *tracer) process(h *held) trace.Span {
	if !t.hasProvider && len(h.header) == 0 {
		return trace.SpanFromContext(context.Background())
	}
	producer := propagation.TraceContext{}.Extract(context.Background(), traceHeaders(h.header))
	_, span := t.Start(producer, t.processName, consumerSpan...)
	if span.IsRecording() {
		span.AddLink(trace.LinkFromContext(producer))
		span.SetAttributes(append(messaging("process", h.subject),
			attribute.String("messaging.consumer.group.name", t.pipeline), attribute.Int("messaging.message.body.size", len(h.payload)),
			attribute.String("messaging.message.id", h.source.Stream+":"+strconv.FormatUint(h.source.Sequence, 10)))...)
	}
	return span
}

// infer starts the span of a call. It is a child of the batch's first sampled
// message, and is linked both ways with all of them.
func (t *tracer) infer(ctx context.Context, batch []rows) (context.Context, trace.Span) {
	var sampled []trace.Span
	var links []trace.Link
	for _, r := range batch {
		if span := r.Source.span; span.SpanContext().IsSampled() {
			sampled, links = append(sampled, span), append(links, trace.Link{SpanContext: span.SpanContext()})
		}
	}
	parent := batch[0].Source.span
	if len(sampled) > 0 {
		parent = sampled[0]
	}
	ctx, span := t.Start(trace.ContextWithSpan(ctx, parent), t.inferName, trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...))
	if span.IsRecording() {
		span.SetAttributes(attribute.String("volley.model", t.model), attribute.Int("volley.rows", countRows(batch)), attribute.Int("messaging.batch.message_count", len(batch)))
		for _, message := range sampled {
			message.AddLink(trace.Link{SpanContext: span.SpanContext()})
		}
	}
	return ctx, span
}

// send starts the span that lasts until all sinks have a message's result.
func (t *tracer) send(h *held) trace.Span {
	if !h.span.IsRecording() {
		return h.span
	}
	h.span.SetAttributes(attribute.Int("volley.rows", h.message.Rows()), attribute.Int("volley.rows.failed", h.message.Failed()), attribute.String("volley.model.version", h.version))
	_, span := t.Start(within(h.span), t.sendName, producerSpan...)
	span.SetAttributes(messaging("send", t.output)...)
	return span
}

// markFailed leaves the reason out, as it may quote a user's values.
func markFailed(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

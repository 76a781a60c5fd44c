package jet

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/metrics"
)

var (
	consumerSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer)}
	producerSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindProducer)}
)

// Tracer makes the spans of a message. With no provider they record nothing, but
// still carry the producer's context on.
type Tracer struct {
	tracer trace.Tracer
	route  streams.Route
	// hasProvider goes by the start of the pipeline.
	hasProvider           bool
	processName, sendName string
}

// NewTracer goes by the provider that is set now.
func NewTracer(route streams.Route) *Tracer {
	global := otel.Tracer(metrics.Scope)
	// This span is never ended, and so never exported.
	_, trial := global.Start(context.Background(), "trial")
	return &Tracer{
		tracer:      global,
		route:       route,
		hasProvider: trial.SpanContext().IsValid(),
		processName: "process " + route.Input,
		sendName:    strings.TrimSpace("send " + route.Output),
	}
}

// StartProcess gives the work the span that lasts from its delivery to its ack.
func (t *Tracer) StartProcess(w *engine.Work) {
	from := DeliveryOf(w)
	if !t.hasProvider && len(from.Header) == 0 {
		return
	}
	producer := propagation.TraceContext{}.Extract(context.Background(), traceHeaders(from.Header))
	_, w.Span = t.tracer.Start(producer, t.processName, consumerSpan...)
	if !w.Span.IsRecording() {
		return
	}
	w.Span.AddLink(trace.LinkFromContext(producer))
	w.Span.SetAttributes(messaging("process", from.Subject)...)
	w.Span.SetAttributes(
		attribute.String("messaging.consumer.group.name", t.route.Name),
		attribute.Int("messaging.message.body.size", len(w.Payload)),
		attribute.String("messaging.message.id", from.String()),
	)
}

// StartSend starts the span that lasts until all sinks have a work's result.
func (t *Tracer) StartSend(w *engine.Work) trace.Span {
	if !w.Span.IsRecording() {
		return w.Span
	}
	w.Span.SetAttributes(
		attribute.Int("volley.rows", w.Rows()),
		attribute.Int("volley.rows.failed", w.FailedRows),
		attribute.String("volley.model.version", w.Version),
	)
	_, span := t.tracer.Start(within(w.Span), t.sendName, producerSpan...)
	span.SetAttributes(messaging("send", t.route.Output)...)
	return span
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

// IsTraceHeader holds for those that carry a trace.
func IsTraceHeader(key string) bool {
	return strings.EqualFold(key, "traceparent") || strings.EqualFold(key, "tracestate")
}

func within(span trace.Span) context.Context {
	return trace.ContextWithSpan(context.Background(), span)
}

// Inject has a message carry the span on.
func Inject(span trace.Span, header nats.Header) {
	if span.SpanContext().IsValid() {
		propagation.TraceContext{}.Inject(within(span), traceHeaders(header))
	}
}

func messaging(operation, subject string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.system", "nats"),
		attribute.String("messaging.destination.name", subject),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
	}
}

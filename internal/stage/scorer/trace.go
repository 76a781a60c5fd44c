package scorer

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
)

// tracer makes a span for each call.
type tracer struct {
	tracer      trace.Tracer
	name, model string
}

func newTracer(pipeline, model string) *tracer {
	return &tracer{tracer: otel.Tracer(metrics.Scope), name: "infer " + pipeline, model: model}
}

// start makes the span a child of the batch's first sampled work, and links it
// both ways with all of them. A probe belongs to no work, and gets no span.
func (t *tracer) start(ctx context.Context, batch []rows) (context.Context, trace.Span) {
	if len(batch) == 0 {
		return ctx, trace.SpanFromContext(context.Background())
	}
	var sampled []trace.Span
	var links []trace.Link
	for _, r := range batch {
		if span := r.Source.work.Span; span.SpanContext().IsSampled() {
			sampled = append(sampled, span)
			links = append(links, trace.Link{SpanContext: span.SpanContext()})
		}
	}
	parent := batch[0].Source.work.Span
	if len(sampled) > 0 {
		parent = sampled[0]
	}
	ctx = trace.ContextWithSpan(ctx, parent)
	ctx, span := t.tracer.Start(ctx, t.name, trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...))
	if !span.IsRecording() {
		return ctx, span
	}
	span.SetAttributes(
		attribute.String("volley.model", t.model),
		attribute.Int("volley.rows", isolate.CountRows(batch)),
		attribute.Int("messaging.batch.message_count", len(batch)),
	)
	for _, work := range sampled {
		work.AddLink(trace.Link{SpanContext: span.SpanContext()})
	}
	return ctx, span
}

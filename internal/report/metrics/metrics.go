// Package metrics declares the OpenTelemetry instruments of one pipeline.
// Counters and gauges are read only when someone asks, so they cost a row nothing.
package metrics

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"go.opentelemetry.io/otel/metric/noop"
)

// Scope names Volley in its metrics and spans.
const Scope = "github.com/volley-inference/volley/pipeline"

// Seconds are the buckets of every duration.
var Seconds = []float64{
	.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300,
}

// flushTimeout keeps a collector that is away from holding up the exit.
const flushTimeout = 2 * time.Second

// Set is the instruments of one pipeline. All are declared before Start.
type Set struct {
	meter    metric.Meter
	pipeline attribute.KeyValue

	observables []metric.Observable
	readers     []func(metric.Observer)
	// err collects the errors of declaring instruments, for Start.
	err error
}

// NewSet uses the global meter provider.
func NewSet(pipeline string) *Set {
	return &Set{meter: otel.Meter(Scope), pipeline: attribute.String("pipeline", pipeline)}
}

// Discard is a Set that no one reads.
func Discard() *Set { return &Set{meter: noop.Meter{}} }

// Report gives one value, with its labels as key and value in turn.
type Report func(value int64, labels ...string)

// Counter declares a number that only grows.
func (s *Set) Counter(name, unit, help string, read func(Report)) {
	counter, err := s.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	s.err = errors.Join(s.err, err)
	s.observe(counter, read)
}

// Gauge declares a number that goes up and down.
func (s *Set) Gauge(name, unit, help string, read func(Report)) {
	gauge, err := s.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	s.err = errors.Join(s.err, err)
	s.observe(gauge, read)
}

// FloatReport is Report, for a value with a fraction.
type FloatReport func(value float64, labels ...string)

// FloatGauge is Gauge, for such values.
func (s *Set) FloatGauge(name, unit, help string, read func(FloatReport)) {
	gauge, err := s.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	s.err = errors.Join(s.err, err)
	s.observables = append(s.observables, gauge)
	s.readers = append(s.readers, func(observer metric.Observer) {
		read(func(value float64, labels ...string) { observer.ObserveFloat64(gauge, value, s.attributes(labels)) })
	})
}

func (s *Set) observe(instrument metric.Int64Observable, read func(Report)) {
	s.observables = append(s.observables, instrument)
	s.readers = append(s.readers, func(observer metric.Observer) {
		read(func(value int64, labels ...string) {
			observer.ObserveInt64(instrument, value, s.attributes(labels))
		})
	})
}

func (s *Set) attributes(labels []string) metric.MeasurementOption {
	attributes := []attribute.KeyValue{s.pipeline}
	for i := 0; i < len(labels); i += 2 {
		attributes = append(attributes, attribute.String(labels[i], labels[i+1]))
	}
	return metric.WithAttributes(attributes...)
}

// Histogram is the spread of some values.
type Histogram struct {
	instrument metric.Float64Histogram
	labels     []metric.RecordOption
	set        *Set
}

// Histogram declares one.
func (s *Set) Histogram(name, unit, help string, buckets []float64) Histogram {
	instrument, err := s.meter.Float64Histogram(name,
		metric.WithUnit(unit), metric.WithDescription(help), metric.WithExplicitBucketBoundaries(buckets...))
	s.err = errors.Join(s.err, err)
	return Histogram{instrument, []metric.RecordOption{s.attributes(nil)}, s}
}

// With gives the series that has these labels, as key and value in turn.
func (h Histogram) With(labels ...string) Histogram {
	h.labels = []metric.RecordOption{h.set.attributes(labels)}
	return h
}

// Record adds a value.
func (h Histogram) Record(value float64) {
	h.instrument.Record(context.Background(), value, h.labels...)
}

// Start lets the counters and gauges be read, until stop is called.
func (s *Set) Start() (stop func(), err error) {
	registration, err := s.meter.RegisterCallback(s.readAll, s.observables...)
	if s.err != nil || err != nil {
		return nil, errors.Join(s.err, err)
	}
	stop = func() {
		exportNow()
		_ = registration.Unregister()
	}
	return stop, nil
}

func (s *Set) readAll(_ context.Context, observer metric.Observer) error {
	for _, read := range s.readers {
		read(observer)
	}
	return nil
}

// exportNow sends the last counts, which no one could read afterwards.
func exportNow() {
	provider, ok := otel.GetMeterProvider().(interface{ ForceFlush(context.Context) error })
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = provider.ForceFlush(ctx)
}

// MarkFailed leaves the reason out of the span, as it may quote a user's values.
func MarkFailed(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

// Up declares the gauge that says, for each component, whether it answers.
func (s *Set) Up(read func(Report)) {
	s.Gauge("volley.up", "{state}", "1 while the component answers, else 0.", read)
}

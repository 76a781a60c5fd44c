package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	instrumentation = "github.com/volley-inference/volley/pipeline"
	// sinkSampleGap keeps the timing of sinks off the cost of each message.
	sinkSampleGap = time.Millisecond
)

var (
	secondBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
	rowBuckets    = []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384}
	fillBuckets   = []float64{.1, .25, .5, .75, .9, .99, 1}
)

// metrics counts in atomics, which are read only when someone asks, and feeds
// histograms once a batch.
type metrics struct {
	consumed, scored, failed, retries, isolationCalls, deadLetters atomic.Int64

	batchRows, batchFill, waitTime, modelTime, sinkTime metric.Float64Histogram

	labels         []metric.RecordOption
	maxBatchSize   int
	lastSinkSample atomic.Int64
	registration   metric.Registration
}

// instruments collects the errors of creating them, and the ways to read them.
type instruments struct {
	metric.Meter
	pipeline    attribute.KeyValue
	observables []metric.Observable
	readers     []func(metric.Observer)
	err         error
}

// report gives one value, with labels as key and value in turn.
type report func(value int64, labels ...string)

func (in *instruments) histogram(name, unit, help string, buckets []float64) metric.Float64Histogram {
	h, err := in.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(help), metric.WithExplicitBucketBoundaries(buckets...))
	in.err = errors.Join(in.err, err)
	return h
}

func (in *instruments) counter(name, unit, help string, read func(report)) {
	c, err := in.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.observe(c, err, read)
}

func (in *instruments) gauge(name, unit, help string, read func(report)) {
	g, err := in.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(help))
	in.observe(g, err, read)
}

func (in *instruments) observe(instrument metric.Int64Observable, err error, read func(report)) {
	in.err, in.observables = errors.Join(in.err, err), append(in.observables, instrument)
	in.readers = append(in.readers, func(o metric.Observer) {
		read(func(value int64, labels ...string) {
			attributes := []attribute.KeyValue{in.pipeline}
			for i := 0; i < len(labels); i += 2 {
				attributes = append(attributes, attribute.String(labels[i], labels[i+1]))
			}
			o.ObserveInt64(instrument, value, metric.WithAttributes(attributes...))
		})
	})
}

func newMetrics(p *pipeline) (*metrics, error) {
	in := &instruments{Meter: otel.Meter(instrumentation), pipeline: attribute.String("pipeline", p.Name)}
	m := &metrics{
		labels: []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(in.pipeline))}, maxBatchSize: p.MaxBatchSize,

		batchRows: in.histogram("volley.batch.rows", "{row}", "Rows in a batch.", rowBuckets),
		batchFill: in.histogram("volley.batch.fill", "{batch}", "Rows in a batch, as a share of max_batch_size.", fillBuckets),
		waitTime:  in.histogram("volley.wait.duration", "s", "Time from the arrival of a batch's oldest row to its call.", secondBuckets),
		modelTime: in.histogram("volley.model.duration", "s", "Time of one call to the model.", secondBuckets),
		sinkTime:  in.histogram("volley.sink.duration", "s", "Time until all sinks have stored a result, sampled.", secondBuckets),
	}
	in.counter("volley.rows", "{row}", "Rows by outcome.", func(r report) {
		r(m.scored.Load(), "outcome", "scored")
		r(m.failed.Load(), "outcome", "failed")
	})
	in.counter("messaging.client.consumed.messages", "{message}", "Messages delivered to the worker.", func(r report) {
		r(m.consumed.Load(), "messaging.system", "nats", "messaging.operation.name", "process", "messaging.destination.name", p.Input)
	})
	in.counter("volley.retries", "{call}", "Calls repeated because the model was away or busy.", func(r report) { r(m.retries.Load()) })
	in.counter("volley.isolation.calls", "{call}", "Calls spent on finding bad rows.", func(r report) { r(m.isolationCalls.Load()) })
	in.counter("volley.dead_letters", "{message}", "Dead letters stored.", func(r report) { r(m.deadLetters.Load()) })
	in.counter("volley.nulls", "{value}", "Nulls seen in each feature.", func(r report) { reportNulls(p.codec.Nulls(), r) })
	in.gauge("volley.held", "By", "Memory of the messages being scored.", func(r report) { r(int64(p.window.bytes())) })
	in.gauge("volley.held.messages", "{message}", "Messages not yet acked, by what they wait for.", func(r report) {
		scoring, storing := p.window.stages()
		r(int64(scoring), "stage", "model")
		r(int64(storing), "stage", "sinks")
	})
	in.gauge("volley.concurrency", "{call}", "Calls that may be in flight.", func(r report) { r(int64(p.limiter.slots())) })
	in.gauge("volley.consumer.lag", "{message}", "Messages that no worker has acked yet.", func(r report) {
		info := p.consumer.info()
		r(int64(info.NumPending) + int64(info.NumAckPending))
	})
	in.gauge("volley.up", "{state}", "1 while the component answers, else 0.", func(r report) {
		r(oneUnless(p.brokerProblem()), "component", "broker")
		r(oneUnless(p.modelProblem()), "component", "model")
		r(oneUnless(p.sinkProblem()), "component", "sinks")
	})
	var err error
	m.registration, err = in.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, read := range in.readers {
			read(o)
		}
		return nil
	}, in.observables...)
	return m, errors.Join(in.err, err)
}

// maxFeatureLabels bounds the series of a very wide model.
const maxFeatureLabels = 500

func reportNulls(nulls map[string]int64, r report) {
	var rest int64
	for i, feature := range slices.Sorted(maps.Keys(nulls)) {
		if i < maxFeatureLabels {
			r(nulls[feature], "feature", feature)
		} else {
			rest += nulls[feature]
		}
	}
	if len(nulls) > maxFeatureLabels {
		r(rest, "feature", "(others)")
	}
}

func oneUnless(problem error) int64 {
	if problem != nil {
		return 0
	}
	return 1
}

// close exports the last counts, which no one could read afterwards.
func (m *metrics) close() {
	if provider, ok := otel.GetMeterProvider().(interface{ ForceFlush(context.Context) error }); ok {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = provider.ForceFlush(ctx)
	}
	_ = m.registration.Unregister()
}

func (m *metrics) record(h metric.Float64Histogram, value float64) {
	h.Record(context.Background(), value, m.labels...)
}

func (m *metrics) batchLeft(batch []rows) {
	count := float64(countRows(batch))
	m.record(m.batchRows, count)
	m.record(m.batchFill, count/float64(m.maxBatchSize))
	m.record(m.waitTime, time.Since(batch[0].Source.arrived).Seconds())
}

func (m *metrics) timeModel(began time.Time) { m.record(m.modelTime, time.Since(began).Seconds()) }

func (m *metrics) timeSinks(written time.Time) {
	tick := written.UnixNano() / int64(sinkSampleGap)
	if m.lastSinkSample.Swap(tick) != tick {
		m.record(m.sinkTime, time.Since(written).Seconds())
	}
}

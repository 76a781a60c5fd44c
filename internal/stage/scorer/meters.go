package scorer

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/stage/scorer/isolate"
	"github.com/volley-inference/volley/model"
)

// maxFeatureLabels bounds the series of a very wide model.
const maxFeatureLabels = 500

var (
	rowBuckets  = []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384}
	fillBuckets = []float64{.1, .25, .5, .75, .9, .99, 1}
)

// meters are the scorer's metrics. The histograms are fed once a batch.
type meters struct {
	retries, isolationCalls                   atomic.Int64
	inputTokens, outputTokens, cutRows        atomic.Int64
	batchRows, batchFill, waitTime, modelTime metrics.Histogram
	maxBatchSize                              int
}

func newMeters(config Config, codec *arrowcodec.Codec, limiter *limiter) *meters {
	set := config.Metrics
	m := &meters{maxBatchSize: config.MaxBatchSize}
	m.batchRows = set.Histogram("volley.batch.rows", "{row}", "Rows in a batch.", rowBuckets)
	m.batchFill = set.Histogram("volley.batch.fill", "{batch}",
		"Rows in a batch, as a share of max_batch_size.", fillBuckets)
	m.waitTime = set.Histogram("volley.wait.duration", "s",
		"Time from the arrival of a batch's oldest row to its call.", metrics.Seconds)
	m.modelTime = set.Histogram("volley.model.duration", "s", "Time of one call to the model.", metrics.Seconds)

	set.Counter("volley.retries", "{call}", "Calls repeated because the model was away or busy.",
		func(report metrics.Report) { report(m.retries.Load()) })
	set.Counter("volley.isolation.calls", "{call}", "Calls spent on finding bad rows.",
		func(report metrics.Report) { report(m.isolationCalls.Load()) })
	set.Counter("volley.tokens", "{token}", "Tokens that the model has read and written.", m.reportTokens)
	set.Counter("volley.cut_rows", "{row}", "Rows whose text was cut to the model's limit.",
		func(report metrics.Report) { report(m.cutRows.Load()) })
	set.Counter("volley.nulls", "{value}", "Nulls seen in each feature.",
		func(report metrics.Report) { reportByFeature(codec.Nulls(), report) })
	set.Counter("volley.unknown_categories", "{value}", "Values of each feature that are none of its categories.",
		func(report metrics.Report) { reportByFeature(codec.Unknown(), report) })
	set.Gauge("volley.concurrency", "{call}", "Calls that may be in flight.",
		func(report metrics.Report) { report(int64(limiter.slots())) })
	return m
}

func reportByFeature(counts map[string]int64, report metrics.Report) {
	var others int64
	for i, feature := range slices.Sorted(maps.Keys(counts)) {
		if i < maxFeatureLabels {
			report(counts[feature], "feature", feature)
		} else {
			others += counts[feature]
		}
	}
	if len(counts) > maxFeatureLabels {
		report(others, "feature", "(others)")
	}
}

func (m *meters) noteCall(c *call) {
	if !c.IsFirst {
		m.isolationCalls.Add(1)
		return
	}
	count := float64(isolate.CountRows(c.Rows))
	m.batchRows.Record(count)
	m.batchFill.Record(count / float64(m.maxBatchSize))
	m.waitTime.Record(time.Since(c.Rows[0].Source.work.Received).Seconds())
}

// noteUsage counts the tokens of a probe too, as they cost the same.
func (m *meters) noteUsage(usage model.Usage, isScore bool) {
	if usage == (model.Usage{}) {
		return
	}
	m.inputTokens.Add(int64(usage.InputTokens))
	m.outputTokens.Add(int64(usage.OutputTokens))
	if isScore {
		m.cutRows.Add(int64(usage.CutRows))
	}
}

func (m *meters) reportTokens(report metrics.Report) {
	report(m.inputTokens.Load(), "kind", "input")
	report(m.outputTokens.Load(), "kind", "output")
}

func (m *meters) usage() figures.Usage {
	return figures.Usage{
		InputTokens:  m.inputTokens.Load(),
		OutputTokens: m.outputTokens.Load(),
		CutRows:      m.cutRows.Load(),
	}
}

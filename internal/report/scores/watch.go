package scores

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/table/result"
)

// The roles of a model.
const Main, Shadow, Canary = "main", "shadow", "canary"

const (
	// At most so many scores a second are looked at, of at most so many of one result.
	perSecond, perResult = 2000, 512
	// maxVersions bounds the series of a role.
	maxVersions = 16
)

var (
	scoreBuckets = []float64{
		-1e6, -1e4, -1e3, -100, -10, -3, -1, 0, .01, .05, .1, .2, .3, .4, .5, .6, .7, .8, .9, .95, .99, 1,
		3, 10, 30, 100, 300, 1e3, 3e3, 1e4, 1e5, 1e6,
	}
	differenceBuckets = []float64{0, 1e-6, 1e-4, .001, .003, .01, .03, .1, .2, .5, 1, 10, 100, 1e4}
)

// Watch follows the scores of the model in one role. It is safe for concurrent use.
type Watch struct {
	role string
	// Rows and Missed are those of figures.Model.
	Rows, Missed atomic.Int64
	limit        *rate.Limiter
	all          metrics.Histogram

	mu        sync.Mutex
	version   string
	byVersion map[string]metrics.Histogram
	scores    recent
	// The rest is for a shadow.
	difference                metrics.Histogram
	differences, otherClasses recent
	sameClass, otherClass     atomic.Int64
}

// NewWatch declares its metrics.
func NewWatch(role string, set *metrics.Set) *Watch {
	w := &Watch{role: role, limit: rate.NewLimiter(perSecond, 2*perSecond), byVersion: map[string]metrics.Histogram{}}
	w.all = set.Histogram("volley.scores", "{score}", "Scores by the model's role and version, sampled.", scoreBuckets)
	set.Counter("volley.model.rows", "{row}", "Rows that a model has scored, or that a shadow or canary has missed.",
		func(report metrics.Report) {
			report(w.Rows.Load(), "role", role, "outcome", "scored")
			if role != Main {
				report(w.Missed.Load(), "role", role, "outcome", "missed")
			}
		})
	if role != Shadow {
		return w
	}
	w.difference = set.Histogram("volley.shadow.difference", "{score}",
		"Difference between the shadow's score and the result's, sampled.", differenceBuckets)
	set.Counter("volley.shadow.classes", "{row}", "Sampled rows, by whether the shadow gives the same class.",
		func(report metrics.Report) {
			report(w.sameClass.Load(), "outcome", "same")
			report(w.otherClass.Load(), "outcome", "other")
		})
	return w
}

// Note takes a result of which the model has scored so many rows. A list counts with its Headline.
func (w *Watch) Note(t *result.Table, scored int, version string, now time.Time) {
	w.Rows.Add(int64(scored))
	count := min(scored, perResult)
	if count == 0 || !w.limit.AllowN(now, count) {
		return
	}
	own, shadow := Find(t)
	watched := own
	if w.role == Shadow {
		watched = shadow
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	histogram := w.use(version)
	var values []float64
	rows := t.Rows()
	count = min(rows, perResult)
	for i := range count {
		row := t.Row(i * rows / count)
		values = watched.Values(values[:0], row)
		if len(values) > 0 && math.Abs(slices.Max(values)) < math.MaxFloat32 {
			histogram.Record(Headline(values))
			w.scores.add(Headline(values), now)
		}
		if w.role == Shadow && own.Has(row) && shadow.Has(row) {
			w.noteDifference(Compare(row, own, shadow), now)
		}
	}
}

// use forgets the scores of the version before.
func (w *Watch) use(version string) metrics.Histogram {
	if version != w.version {
		w.version = version
		w.scores = recent{}
	}
	if _, isKnown := w.byVersion[version]; !isKnown && len(w.byVersion) >= maxVersions {
		version = "(others)"
	}
	histogram, isKnown := w.byVersion[version]
	if !isKnown {
		histogram = w.all.With("role", w.role, "version", version)
		w.byVersion[version] = histogram
	}
	return histogram
}

func (w *Watch) noteDifference(d Difference, now time.Time) {
	if !math.IsNaN(d.Size) {
		w.difference.Record(d.Size)
		w.differences.add(d.Size, now)
	}
	switch {
	case d.OtherClass:
		w.otherClass.Add(1)
		w.otherClasses.add(1, now)
	case d.HasClasses:
		w.sameClass.Add(1)
		w.otherClasses.add(0, now)
	}
}

// Figures may be called at any time.
func (w *Watch) Figures() figures.Model {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	m := figures.Model{Role: w.role, Version: w.version, Rows: w.Rows.Load(), Missed: w.Missed.Load()}
	m.Scores = w.scores.spread(now)
	m.Differences = w.differences.spread(now)
	if others := w.otherClasses.spread(now); others != nil {
		m.OtherClass = &others.Mean
	}
	return m
}

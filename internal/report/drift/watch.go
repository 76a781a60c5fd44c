package drift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/table/result"
)

const (
	// At most so many values a second are looked at, of about so many rows of one result.
	valuesPerSecond, rowsPerResult = 50_000, 512
	burstValues                    = 20 * valuesPerSecond
	// resultCost is as many rows as take the time that any result takes.
	resultCost = 12
	// A period lasts so long, and until it has so many rows. The last two are compared with the baseline.
	period, periodRows = time.Minute, 1000
	// maxFeatures bounds those that are followed, as events may each bring keys of their own. maxSeries
	// bounds their metrics.
	maxFeatures, maxSeries = 10_000, 500
)

// Profile scores the baseline with the model as it is now.
type Profile = func(context.Context) (*Baseline, error)

// Watch follows the features and the scores of a stream. It is safe for concurrent use.
type Watch struct {
	profile Profile
	limit   float64
	budget  *rate.Limiter
	// width is the number of features that the last sample had.
	width atomic.Int64

	mu       sync.Mutex
	nulls    map[string]*nullRun
	baseline *Baseline
	// version is that of the model's last result, and failure why the baseline could not be scored with it.
	version           string
	failure           error
	previous, current Tallies
	began             time.Time
	rows              int
}

// NewWatch takes a nil profile if there is no baseline.
func NewWatch(profile Profile, limit float64, set *metrics.Set) *Watch {
	w := &Watch{profile: profile, limit: limit, nulls: map[string]*nullRun{}, current: Tallies{}}
	w.budget = rate.NewLimiter(valuesPerSecond, burstValues)
	w.width.Store(1)
	set.FloatGauge("volley.drift", "{psi}", "PSI of each feature and of the score, beside the baseline.", w.reportPSI)
	set.Gauge("volley.feature.problems", "{feature}", "Features that have drifted, or are all null.", w.reportProblems)
	return w
}

// Start scores the baseline, before any row comes.
func (w *Watch) Start(ctx context.Context) (err error) {
	if w.profile != nil {
		w.baseline, err = w.profile(ctx)
	}
	return err
}

// Run scores the baseline again whenever the model's version has changed.
func (w *Watch) Run(ctx context.Context) {
	for w.profile != nil && outage.Sleep(ctx, time.Second) {
		w.mu.Lock()
		version := cmp.Or(w.version, w.baseline.Version)
		isOutdated := version != w.baseline.Version
		w.mu.Unlock()
		if !isOutdated {
			continue
		}
		baseline, err := w.profile(ctx)
		w.mu.Lock()
		w.failure = err
		if err == nil {
			w.baseline, w.previous, w.current, w.rows = baseline, nil, Tallies{}, 0
		}
		w.mu.Unlock()
		// Replicas may answer with both versions for a while.
		outage.Sleep(ctx, period)
	}
}

// every says that one in so many of a result's rows is looked at.
func (w *Watch) every(rows int) int {
	return 1 + rows/min(rowsPerResult, max(1, burstValues/2/int(w.width.Load())))
}

// Wants reports whether there is time to look at a result of so many rows, and takes that time.
func (w *Watch) Wants(rows int) bool {
	return rows > 0 && w.budget.AllowN(time.Now(), (rows/w.every(rows)+resultCost)*int(w.width.Load()))
}

// Note takes a result of the main model, that it Wants.
func (w *Watch) Note(t *result.Table, version string) {
	every, now := w.every(t.Given.Rows()), time.Now()
	s := Take(t, every, rand.Uint64())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteNulls(s)
	if w.baseline == nil {
		return
	}
	if w.rows == 0 || w.rows >= periodRows && now.Sub(w.began) >= period {
		w.previous, w.current, w.began, w.rows = w.current, Tallies{}, now, 0
	}
	w.version = cmp.Or(version, w.version)
	if version != w.baseline.Version {
		s.features = slices.DeleteFunc(s.features, func(f result.Feature) bool { return f.Name == scoreKey })
	}
	// Chance is judged by the rows that were looked at.
	s.weight = 1
	w.baseline.countInto(w.current, s)
	w.rows += t.Given.Rows() / every
}

func (w *Watch) noteNulls(s Sample) {
	for _, f := range s.features {
		if w.nulls[f.Name] == nil && f.Name != scoreKey && len(w.nulls) < maxFeatures {
			w.nulls[f.Name] = &nullRun{}
		}
		if run := w.nulls[f.Name]; run != nil {
			run.add(f)
		}
	}
	w.width.Store(int64(1 + len(w.nulls)))
}

// Compare is nil if there is no baseline.
func (w *Watch) Compare() []Comparison {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.baseline == nil {
		return nil
	}
	return w.baseline.Compare(w.previous.Plus(w.current), w.limit)
}

// allNull leaves out a feature that is so in the baseline too.
func (w *Watch) allNull() (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, run := range w.nulls {
		if run.hasTurned() && !w.baseline.hasOnlyNulls(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (b *Baseline) hasOnlyNulls(name string) bool {
	if b == nil || b.byName[name] == nil {
		return false
	}
	own := b.byName[name]
	return own.rows[own.nullBin()] == total(own.rows)
}

// Warning is nil if all is well.
func (w *Watch) Warning() error {
	var warnings []error
	if names := w.allNull(); len(names) > 0 {
		warnings = append(warnings, fmt.Errorf("every recent row has a null for %s; check what produces it",
			errtext.List(names)))
	}
	if drifted := Only(Drifted, w.Compare()); len(drifted) > 0 {
		warnings = append(warnings, fmt.Errorf("drift from the baseline is above %s in %s",
			setting.MaxDrift, List(drifted)))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.baseline != nil && len(w.baseline.bins) > 0 && total(w.baseline.bins[0].rows) < minRows {
		warnings = append(warnings, fmt.Errorf("the baseline needs %d rows or more for a verdict", minRows))
	}
	return errors.Join(append(warnings, w.failure)...)
}

func (w *Watch) reportPSI(report metrics.FloatReport) {
	all := w.Compare()
	for i, c := range all {
		if !math.IsNaN(c.PSI) && (i < maxSeries || c.IsScore) {
			report(c.PSI, "feature", c.Name)
		}
	}
}

func (w *Watch) reportProblems(report metrics.Report) {
	report(int64(len(Only(Drifted, w.Compare()))), "kind", "drift")
	report(int64(len(w.allNull())), "kind", "null")
}

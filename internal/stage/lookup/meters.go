package lookup

import (
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
)

type meters struct {
	hits, misses, fetched atomic.Int64
	// lately is a moving average of a fetch's time.
	lately    atomic.Int64
	fetchTime metrics.Histogram
}

func newMeters(name string, set *metrics.Set) *meters {
	m := &meters{}
	m.fetchTime = set.Histogram("volley.lookup.duration", "s", "Time of one fetch from a store.", metrics.Seconds).
		With("lookup", name)
	set.Counter("volley.lookup.rows", "{row}", "Rows by whether the store has their key.", func(report metrics.Report) {
		report(m.hits.Load(), "lookup", name, "outcome", "hit")
		report(m.misses.Load(), "lookup", name, "outcome", "miss")
	})
	set.Counter("volley.lookup.keys", "{key}", "Keys that the store was asked for.", func(report metrics.Report) {
		report(m.fetched.Load(), "lookup", name)
	})
	return m
}

func (m *meters) noteRows(hits, misses int) {
	m.hits.Add(int64(hits))
	m.misses.Add(int64(misses))
}

func (m *meters) noteFetch(keys int, took time.Duration) {
	m.fetched.Add(int64(keys))
	m.fetchTime.Record(took.Seconds())
	if !m.lately.CompareAndSwap(0, int64(took)) {
		m.lately.Add((int64(took) - m.lately.Load()) / 8)
	}
}

// Report may be called at any time.
func (l *Lookup) Report(all *figures.Figures) {
	m := l.meters
	seconds := time.Duration(m.lately.Load()).Seconds()
	own := figures.Lookup{Name: l.config.Name, Hits: m.hits.Load(), Misses: m.misses.Load(), Seconds: seconds}
	all.Lookups = append(all.Lookups, own)
}

package scores

import (
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/report/figures"
)

const recentCount, recentFor = 2000, time.Minute

// recent keeps the latest numbers. The zero value is empty.
type recent struct {
	samples []sample
	// next is the oldest, once there are enough.
	next int
}

type sample struct {
	value float64
	time  int64
}

func (r *recent) add(value float64, now time.Time) {
	if len(r.samples) < recentCount {
		r.samples = append(r.samples, sample{value, now.UnixNano()})
		return
	}
	r.samples[r.next] = sample{value, now.UnixNano()}
	r.next = (r.next + 1) % recentCount
}

// spread is nil if none is recent.
func (r *recent) spread(now time.Time) *figures.Spread {
	var values []float64
	sum := 0.0
	for _, s := range r.samples {
		if now.Sub(time.Unix(0, s.time)) < recentFor {
			values = append(values, s.value)
			sum += s.value
		}
	}
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	at := func(percent int) float64 { return values[len(values)*percent/100] }
	return &figures.Spread{Mean: sum / float64(len(values)), Low: at(5), Median: at(50), High: at(95)}
}

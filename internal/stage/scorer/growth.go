package scorer

import (
	"math"
	"sync"
	"time"
)

const (
	// startRows is the first bound on the batches of a model that starts slowly.
	startRows = 64
	// shortCall is long enough to hide what any call costs, whatever its rows.
	shortCall = time.Second
	// growthFactor bounds one step, and is how many of the quickest calls are still short.
	growthFactor = 8
)

// growth lets batches grow for as long as calls stay short, for a model whose rows may take
// microseconds or seconds.
type growth struct {
	// longest is well within the timeout.
	longest time.Duration

	mu       sync.Mutex
	rows     int
	quickest time.Duration
}

func newGrowth(startsSlowly bool, timeout time.Duration) *growth {
	g := &growth{longest: timeout / 4, rows: math.MaxInt32, quickest: math.MaxInt64 / growthFactor}
	if startsSlowly {
		g.rows = startRows
	}
	return g
}

func (g *growth) maxRows() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rows
}

// noteCall takes one that has succeeded, and reports whether batches may now be larger.
func (g *growth) noteCall(rows int, took time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.quickest = min(g.quickest, took)
	short := min(max(shortCall, growthFactor*g.quickest), g.longest)
	fitting := int(float64(rows) * min(growthFactor, float64(short)/float64(max(took, 1))))
	if fitting <= g.rows {
		return false
	}
	g.rows = fitting
	return true
}

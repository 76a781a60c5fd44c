package testkit

import (
	"math"
	"sync"
	"time"
)

// Limit is a server's limit on requests, as hosted models have them. It is safe for concurrent use.
type Limit struct {
	// PerSecond refills a bucket that holds Burst. With a Window, it is instead filled once in each.
	PerSecond, Burst float64
	Window           time.Duration

	mu             sync.Mutex
	left           float64
	filled         time.Time
	taken, refused int
}

// Take returns the whole seconds to wait, or zero if the request may pass.
func (l *Limit) Take(cost float64) (wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.Window == 0 {
		l.left = min(l.Burst, l.left+l.PerSecond*now.Sub(l.filled).Seconds())
		l.filled = now
	} else if now.Sub(l.filled) >= l.Window {
		l.left = l.PerSecond * l.Window.Seconds()
		l.filled = now
	}
	if l.left >= cost {
		l.left -= cost
		l.taken++
		return 0
	}
	l.refused++
	seconds := max((cost-l.left)/l.PerSecond, l.filled.Add(l.Window).Sub(now).Seconds())
	return time.Duration(math.Ceil(seconds)) * time.Second
}

// Counts are those of the requests so far.
func (l *Limit) Counts() (taken, refused int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.taken, l.refused
}

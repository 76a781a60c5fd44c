package scorer

import (
	"cmp"
	"sync"
	"time"

	"github.com/volley-inference/volley/batcher"
)

const (
	// A cap lasts so long before it is doubled: at first, and once a doubled one has been refused.
	relaxAfter, relaxAgainAfter = time.Minute, time.Hour
	// noCap is above any batch.
	noCap = 1 << 30
)

// batchCap keeps batches below a size that the model refused. It lifts now and
// then, since the model may have been short of memory for a while only.
type batchCap struct {
	batcher *batcher.Batcher[*task]
	// ceiling is what the worker's own memory allows.
	ceiling int

	mu sync.Mutex
	// bytes is zero until a batch is refused.
	bytes      int
	since      time.Time
	wasRelaxed bool
	lasts      time.Duration
}

func newBatchCap(b *batcher.Batcher[*task], ceiling int) *batchCap {
	b.SetMaxBytes(ceiling)
	return &batchCap{batcher: b, ceiling: ceiling, lasts: relaxAfter}
}

func (c *batchCap) lower(refused []rows) {
	half := max(1, bytesOf(refused)/2)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wasRelaxed {
		c.lasts = relaxAgainAfter
	}
	if c.bytes == 0 || half < c.bytes {
		c.set(half)
	}
}

func (c *batchCap) relax() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes > 0 && c.bytes < noCap && time.Since(c.since) > c.lasts {
		c.wasRelaxed = true
		c.set(2 * c.bytes)
	}
}

func (c *batchCap) set(bytes int) {
	c.bytes = bytes
	c.since = time.Now()
	c.batcher.SetMaxBytes(min(bytes, c.ceiling))
}

// get is the most bytes of a batch.
func (c *batchCap) get() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.bytes, noCap)
}

package lightgbm

import (
	"math"
	"math/bits"
	"slices"
)

// zeroThreshold is LightGBM's own: what is this small counts as zero.
const zeroThreshold = float64(float32(1e-35))

// rankRows are ranked together, a step of the search at a time, so that no step waits for the last.
const rankRows = 64

// column is a feature as one kind of split sees it. The engine compares float32,
// so a value is given to it as its rank among the column's float64 thresholds.
type column struct {
	columnKey
	thresholds []float64
	// keys are the thresholds as integers in the same order, filled up to a power of two.
	keys []uint64
}

type columnKey struct {
	feature, missing int
	categorical      bool
}

// keyOf takes -0 for 0.
func keyOf(value float64) uint64 {
	pattern := math.Float64bits(value + 0)
	return pattern ^ (uint64(int64(pattern)>>63) | 1<<63)
}

func (c *column) sortThresholds() {
	slices.Sort(c.thresholds)
	c.thresholds = slices.Compact(c.thresholds)
	c.keys = slices.Repeat([]uint64{math.MaxUint64}, 1<<bits.Len(uint(len(c.thresholds))))
	for i, threshold := range c.thresholds {
		c.keys[i] = keyOf(threshold)
	}
}

// encode takes up to rankRows rows of so many features, and writes every width-th place of out.
func (c *column) encode(out []float32, width int, rows []float64, features int) {
	count := len(rows) / features
	if c.categorical {
		for row := range count {
			out[row*width] = float32(math.Trunc(rows[row*features+c.feature]))
		}
		return
	}
	var keys, ranks [rankRows]uint64
	for row := range count {
		value := rows[row*features+c.feature]
		if isZeroOrNaN := !(math.Abs(value) > zeroThreshold); isZeroOrNaN {
			value = 0
		}
		keys[row] = keyOf(value)
	}
	for step := uint64(len(c.keys) / 2); step > 0; step /= 2 {
		ahead := c.keys[step-1:]
		for row, key := range keys[:count] {
			_, isBelow := bits.Sub64(ahead[ranks[row]], key, 0)
			ranks[row] += step & -isBelow
		}
	}
	for row, rank := range ranks[:count] {
		out[row*width] = float32(int32(rank))
		if c.isMissing(rows[row*features+c.feature]) {
			out[row*width] = float32(math.NaN())
		}
	}
}

func (c *column) isMissing(value float64) bool {
	if c.missing == missingZero && math.Abs(value) <= zeroThreshold {
		return true
	}
	return c.missing != missingNone && math.IsNaN(value)
}

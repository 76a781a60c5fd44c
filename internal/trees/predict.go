package trees

import (
	"math"
	"sync"
)

const blockRows = 64

var blocks = sync.Pool{New: func() any { return new([]int32) }}

// Outputs is the number of values that the forest gives for a row.
func (f *Forest[T]) Outputs() int { return len(f.base) }

// Predict sums the leaves for rows of features, in which NaN is missing. It
// adds in the order of the trees, as the libraries do.
func (f *Forest[T]) Predict(features []float32) []T {
	rows, outputs := len(features)/f.features, len(f.base)
	sums := make([]T, rows*outputs)
	for row := range rows {
		copy(sums[row*outputs:], f.base)
	}

	block := blocks.Get().(*[]int32)
	defer blocks.Put(block)
	if size := len(f.columns) * blockRows; len(*block) < size {
		*block = make([]int32, size)
	}
	var nodes [blockRows]uint32
	for first := 0; first < rows; first += blockRows {
		at, blockSums := nodes[:min(blockRows, rows-first)], sums[first*outputs:]
		f.load(*block, features[first*f.features:], len(at))
		for i := range f.trees {
			t := &f.trees[i]
			clear(at)
			for range t.depth {
				if t.sets == nil && !step(t.splits, *block, at) || t.sets != nil && !f.stepWithSets(t, *block, at) {
					break
				}
			}
			for row, node := range at {
				blockSums[row*outputs+t.output] += f.leaves[i][node]
			}
		}
	}
	return sums
}

func (f *layout) load(block []int32, features []float32, rows int) {
	for i, c := range f.columns {
		missing := int32(math.MaxInt32)
		if c.missingLeft {
			missing = math.MinInt32
		}
		values := block[i*blockRows:][:rows]
		for row := range values {
			value := features[row*f.features+c.feature]
			key := ordered(value)
			if c.categorical {
				key = code(value)
			}
			if isNaN(value) {
				key = missing
			}
			values[row] = key
		}
	}
}

func isNaN(value float32) bool { return math.Float32bits(value)&math.MaxInt32 > 0x7F800000 }

// code is -1, which is in no set, for what is no category.
func code(value float32) int32 {
	if value >= 0 && value < maxCategory {
		return int32(value)
	}
	return -1
}

func above(value, limit int32) uint32 { return uint32(uint64(int64(limit)-int64(value)) >> 63) }

// step moves each row down a level, and reports whether any moved.
func step(splits []split, block []int32, at []uint32) bool {
	var moved uint32
	for row, node := range at {
		s := &splits[node]
		next := s.left + above(block[int(s.start)+row], s.limit)
		at[row], moved = next, moved|(next^node)
	}
	return moved != 0
}

// stepWithSets looks every value up in its node's set. That of a numeric split
// is empty, and a negative value lands on the last bit, which is never set.
func (f *layout) stepWithSets(t *tree, block []int32, at []uint32) bool {
	var moved uint32
	for row, node := range at {
		s, set := &t.splits[node], t.sets[node]
		value := block[int(s.start)+row]
		bit := set.first + min(uint32(value), set.size)
		next := s.left + (above(value, s.limit) | f.categoryBits[bit/32]>>(bit%32)&1)
		at[row], moved = next, moved|(next^node)
	}
	return moved != 0
}

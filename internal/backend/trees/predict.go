package trees

import (
	"math"
	"slices"
)

const blockRows = 128

// block is room to score some rows in.
type block[T Sum] struct {
	keys []int32
	bins []byte
	// sums has each output's rows side by side.
	sums [][blockRows]T
}

// Outputs is the number of values that the forest gives for a row.
func (f *Forest[T]) Outputs() int { return len(f.base) }

// Predict sums the leaves for rows of features, in which NaN is missing. It
// adds in the order of the trees, as the libraries do.
func (f *Forest[T]) Predict(features []float32) []T {
	b, _ := f.blocks.Get().(*block[T])
	if b == nil {
		b = &block[T]{keys: make([]int32, len(f.columns)*blockRows), sums: make([][blockRows]T, len(f.base))}
		if f.vectors != nil {
			b.bins = make([]byte, len(f.vectors.columns)*2*blockRows)
		}
	}
	defer f.blocks.Put(b)
	outputs := len(f.base)
	sums := make([]T, len(features)/f.features*outputs)
	next := sums
	for rows := range slices.Chunk(features, blockRows*f.features) {
		f.score(b, rows)
		count := len(rows) / f.features
		for output := range b.sums {
			for row, sum := range b.sums[output][:count] {
				next[row*outputs+output] = sum
			}
		}
		next = next[count*outputs:]
	}
	return sums
}

func (f *Forest[T]) score(b *block[T], rows []float32) {
	count := len(rows) / f.features
	for output, base := range f.base {
		sums := &b.sums[output]
		for row := range sums {
			sums[row] = base
		}
	}
	vectors := f.vectors != nil && count >= minVectorRows
	hasKeys := false
	if vectors {
		f.vectors.load(b.bins, rows, f.features)
	}
	var nodes [blockRows]uint32
	for i := range f.trees {
		t := &f.trees[i]
		sums := &b.sums[t.output]
		if vectors && f.vectors.trees[i] != nil {
			f.vectors.add(f.vectors.trees[i], b.bins, sums)
			continue
		}
		if !hasKeys {
			f.load(b.keys, rows, count)
			hasKeys = true
		}
		f.walk(t, b.keys, nodes[:count])
		for row, node := range nodes[:count] {
			sums[row] += f.leaves[i][node]
		}
	}
}

func (f *layout) walk(t *tree, keys []int32, at []uint32) {
	clear(at)
	for range t.depth {
		if t.sets == nil && !step(t.splits, keys, at) || t.sets != nil && !f.stepWithSets(t, keys, at) {
			break
		}
	}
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
		at[row] = next
		moved = moved | (next ^ node)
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
		at[row] = next
		moved = moved | (next ^ node)
	}
	return moved != 0
}

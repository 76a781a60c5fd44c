package trees

import "slices"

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
			b.bins = make([]byte, f.vectors.blockBytes)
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
		leaves := f.leaves[i]
		for row, node := range nodes[:count] {
			sums[row] += leaves[node]
		}
	}
}

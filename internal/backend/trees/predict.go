package trees

import "slices"

const blockRows = 128

// block is room to score some rows in.
type block[T Sum] struct {
	rows []float32
	keys []int32
	bins []byte
	// hasKeys and hasBins say which are loaded.
	hasKeys, hasBins bool
	// nodes has each row's leaf in the tree that was walked last.
	nodes [blockRows]uint32
	// found has it for the vector path.
	found [blockRows]byte
	// sums has each output's rows side by side.
	sums [][blockRows]T
}

// Outputs is the number of values that the forest gives for a row.
func (f *Forest[T]) Outputs() int { return len(f.base) }

// Predict sums the leaves for rows of features, in which NaN is missing. It
// adds in the order of the trees, as the libraries do.
func (f *Forest[T]) Predict(features []float32) []T {
	sums := make([]T, 0, len(features)/f.features*len(f.base))
	blocks := make([]*block[T], 0, deepSpan)
	for span := range slices.Chunk(features, f.span*blockRows*f.features) {
		blocks = blocks[:0]
		for rows := range slices.Chunk(span, blockRows*f.features) {
			blocks = append(blocks, f.newBlock(rows))
		}
		for i := range f.trees {
			for _, b := range blocks {
				f.addTree(i, b)
			}
		}
		for _, b := range blocks {
			sums = b.appendSums(sums, len(b.rows)/f.features)
			b.rows = nil
			f.blocks.Put(b)
		}
	}
	return sums
}

// appendSums puts each row's outputs side by side.
func (b *block[T]) appendSums(sums []T, rows int) []T {
	if len(b.sums) == 1 {
		return append(sums, b.sums[0][:rows]...)
	}
	for row := range rows {
		for output := range b.sums {
			sums = append(sums, b.sums[output][row])
		}
	}
	return sums
}

func (f *Forest[T]) newBlock(rows []float32) *block[T] {
	b, _ := f.blocks.Get().(*block[T])
	if b == nil {
		b = &block[T]{keys: make([]int32, len(f.columns)*blockRows), sums: make([][blockRows]T, len(f.base))}
		if f.vectors != nil {
			b.bins = make([]byte, f.vectors.blockBytes)
		}
	}
	b.rows = rows
	for output, base := range f.base {
		sums := &b.sums[output]
		for row := range sums {
			sums[row] = base
		}
	}
	b.hasKeys = false
	b.hasBins = f.vectors != nil && len(rows) >= minVectorRows*f.features
	if b.hasBins {
		f.vectors.load(b.bins, rows, f.features)
	}
	return b
}

func (f *Forest[T]) addTree(i int, b *block[T]) {
	t := &f.trees[i]
	sums := &b.sums[t.output]
	if b.hasBins && f.vectors.trees[i] != nil {
		vectors := f.vectors.trees[i]
		f.vectors.find(vectors, b.bins, &b.found)
		vectors.addLeaves(sums, &b.found)
		return
	}
	nodes := b.nodes[:len(b.rows)/f.features]
	if !b.hasKeys {
		f.load(b.keys, b.rows, len(nodes))
		b.hasKeys = true
	}
	if !t.repeats {
		f.walk(t, b.keys, nodes)
	}
	leaves := f.leaves[i]
	for row, node := range nodes {
		sums[row] += leaves[node]
	}
}

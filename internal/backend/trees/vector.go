package trees

//go:generate go run -C ../../asm ./trees -pkg trees -out ../backend/trees/kernels_amd64.s -stubs ../backend/trees/kernels_amd64.go

import (
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/volley-inference/volley/internal/number/transpose"
)

// The vector path turns each value into a byte, its bin among the thresholds of
// its feature, and then tries every split of a tree on 32 rows at once. Leaves are
// numbered from the left, and a row holds the leftmost one that it can still reach.
const (
	// maxLeaves is what a byte can number. Larger and categorical trees are walked.
	maxLeaves = 256
	// thresholdsPerColumn is what a binary search of six steps covers.
	thresholdsPerColumn, firstBin = 63, 64
	// minVectorRows is where a whole block costs less than walking its rows.
	minVectorRows = 20
	// lanes is the floats in a vector.
	lanes = 8
	// wideLeaves is how many AVX-512 can hold in its registers.
	wideLeaves = 64
)

// binColumn is some of one feature's thresholds. In a block it has a row of bins
// with missing values at -1, and then one with them at 127.
type binColumn struct {
	feature int
	// thresholds is a search tree from index 1 on, with the children of i at 2i and
	// 2i+1. A value's bin is the index, from 64 on, at which it leaves the tree.
	thresholds [thresholdsPerColumn + 1]float32
}

// byteSplit is where its bins start in the block, and three bytes, each written
// four times: the first bin that goes right, and the leftmost leaf on either side.
type byteSplit = [4]uint32

// vectorTree has each split before those below it.
type vectorTree struct {
	splits    []byteSplit
	firstLeaf int
}

// vectorLayout has a tree for each of the forest's, which is nil for one that is walked.
type vectorLayout[T Sum] struct {
	columns []binColumn
	trees   []*vectorTree
	// leaves ends in padding, so that any byte is a safe index from a firstLeaf.
	leaves []T
	// wide says that AVX-512 may be used.
	wide bool

	firstColumn map[int]int
	thresholds  map[int][]float32
}

func fitsVectors(t Tree, order []int) bool {
	isCategorical := func(i int) bool { return !t.Nodes[i].Leaf && t.Nodes[i].Categorical }
	return len(order) < 2*maxLeaves && !slices.ContainsFunc(order, isCategorical)
}

// newVectorLayout takes sound trees, and the nodes that each one reaches.
func newVectorLayout[T Sum](trees []Tree, orders [][]int) *vectorLayout[T] {
	v := &vectorLayout[T]{
		wide:        hasWideVectors,
		trees:       make([]*vectorTree, len(trees)),
		firstColumn: map[int]int{},
		thresholds:  map[int][]float32{},
	}
	for i, t := range trees {
		if !fitsVectors(t, orders[i]) {
			continue
		}
		v.trees[i] = &vectorTree{}
		for _, at := range orders[i] {
			if node := t.Nodes[at]; !node.Leaf {
				v.thresholds[node.Feature] = append(v.thresholds[node.Feature], node.Threshold)
			}
		}
	}
	for _, feature := range slices.Sorted(maps.Keys(v.thresholds)) {
		v.addColumns(feature)
	}
	for i, t := range v.trees {
		if t != nil {
			t.firstLeaf = len(v.leaves)
			v.addNode(t, trees[i].Nodes, 0)
		}
	}
	v.leaves = append(v.leaves, make([]T, maxLeaves)...)
	v.firstColumn = nil
	v.thresholds = nil
	return v
}

func (v *vectorLayout[T]) addColumns(feature int) {
	slices.Sort(v.thresholds[feature])
	v.thresholds[feature] = slices.Compact(v.thresholds[feature])
	v.firstColumn[feature] = len(v.columns)
	for some := range slices.Chunk(v.thresholds[feature], thresholdsPerColumn) {
		c := binColumn{feature: feature}
		for node := 1; node <= thresholdsPerColumn; node++ {
			rank := (2*node+1)<<(6-bits.Len(uint(node))) - firstBin - 1
			c.thresholds[node] = float32(math.NaN())
			if rank < len(some) {
				c.thresholds[node] = some[rank]
			}
		}
		v.columns = append(v.columns, c)
	}
}

func (v *vectorLayout[T]) addNode(t *vectorTree, nodes []Node, at int) {
	node := nodes[at]
	if node.Leaf {
		v.leaves = append(v.leaves, T(node.Value))
		return
	}
	fourTimes := func(b int) uint32 { return uint32(b) * 0x01010101 }
	rank, _ := slices.BinarySearch(v.thresholds[node.Feature], node.Threshold)
	start := 2 * blockRows * (v.firstColumn[node.Feature] + rank/thresholdsPerColumn)
	own := len(t.splits)
	if !node.MissingLeft {
		start += blockRows
	}
	t.splits = append(t.splits, byteSplit{
		uint32(start), fourTimes(firstBin + rank%thresholdsPerColumn + 1), fourTimes(len(v.leaves) - t.firstLeaf),
	})
	v.addNode(t, nodes, node.Left)
	t.splits[own][3] = fourTimes(len(v.leaves) - t.firstLeaf)
	v.addNode(t, nodes, node.Right)
}

// load bins the rows, each of which has so many features.
func (v *vectorLayout[T]) load(bins []byte, rows []float32, features int) {
	var values [lanes * blockRows]float32
	first := -lanes
	for i := range v.columns {
		c := &v.columns[i]
		if c.feature >= first+lanes {
			first = max(0, min(c.feature, features-lanes))
			transpose.Copy(values[:], blockRows, rows[first:], features, len(rows)/features, min(lanes, features))
		}
		column := (*[blockRows]float32)(values[(c.feature-first)*blockRows:])
		out := (*[2 * blockRows]byte)(bins[2*blockRows*i:])
		if v.wide {
			binValuesWide(column, &c.thresholds, out)
		} else {
			binValues(column, &c.thresholds, out)
		}
	}
}

func (v *vectorLayout[T]) add(t *vectorTree, bins []byte, sums *[blockRows]T) {
	var found [blockRows]byte
	findLeaves(t.splits, bins, &found)
	leaves := (*[maxLeaves]T)(v.leaves[t.firstLeaf:])
	if floats, ok := any(leaves).(*[maxLeaves]float32); ok && v.wide && len(t.splits) < wideLeaves {
		addLeavesWide(any(sums).(*[blockRows]float32), (*[wideLeaves]float32)(floats[:]), &found)
		return
	}
	for row := 0; row < blockRows-3; row += 4 {
		sums[row] += leaves[found[row]]
		sums[row+1] += leaves[found[row+1]]
		sums[row+2] += leaves[found[row+2]]
		sums[row+3] += leaves[found[row+3]]
	}
}

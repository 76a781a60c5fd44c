package trees

//go:generate go run -C ../../asm ./trees -pkg trees -out ../backend/trees/kernels_amd64.s -stubs ../backend/trees/kernels_amd64.go

import (
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/volley-inference/volley/internal/table/number/transpose"
)

// The vector path turns each value into a byte, its bin among the thresholds of
// its feature, and then tries every split of a tree on 32 rows at once. Leaves are
// numbered from the left, and a row holds the leftmost one that it can still reach.
const (
	// maxLeaves is what a byte can number. Larger trees are walked.
	maxLeaves = 256
	// thresholdsPerColumn is what a binary search of eight steps covers.
	thresholdsPerColumn = 255
	// binSign is flipped in each bin, as the processor compares bytes as signed.
	binSign = 0x80
	// minVectorRows is where a whole block costs less than walking its rows.
	minVectorRows = 20
	// lanes is the floats in a vector.
	lanes = 8
)

// binColumn is some of one feature's thresholds. A value's bin counts those that it has reached.
// In a block it has a row of bins with missing values in the lowest, and then one with them in the highest.
type binColumn struct {
	feature int
	// thresholds has a table for each of the steps of a binary search, with what that step may try.
	thresholds []planes
	steps      int
}

// byteSplit is where its bins start in the block, and three bytes, each written
// four times: the first bin that goes right, and the leftmost leaf on either side.
type byteSplit = [4]uint32

// vectorTree is byLevel, or else has its splits, each before those below it.
type vectorTree[T Sum] struct {
	byLevel   *levelTree
	splits    []byteSplit
	leaves    []T
	addLeaves leafAdder[T]
	// pages are those of its categorical splits, of which it has so many sets.
	pages []setPage
	sets  int
}

// vectorLayout has a tree for each of the forest's, which is nil for one that is walked.
type vectorLayout[T Sum] struct {
	columns    []binColumn
	setColumns []setColumn
	// A block has blockBytes: the bins of the columns, the rows of the setColumns, and from
	// setBins on the bins of one tree's categorical splits.
	blockBytes, setBins int
	trees               []*vectorTree[T]
	// wide says that AVX-512 may be used.
	wide bool

	firstColumn, setColumnOf map[int]int
	thresholds               map[int][]float32
}

func fitsVectors(t Tree, order []int) bool {
	isHigh := func(code int) bool { return code >= maxVectorCode }
	hasHighCode := func(i int) bool { return slices.ContainsFunc(t.Nodes[i].RightCategories, isHigh) }
	return len(order) < 2*maxLeaves && !slices.ContainsFunc(order, hasHighCode)
}

// newVectorLayout takes sound trees, and the nodes that each one reaches. An empty one is walked.
func newVectorLayout[T Sum](trees []Tree, orders [][]int) *vectorLayout[T] {
	v := &vectorLayout[T]{
		wide:        hasWideVectors,
		trees:       make([]*vectorTree[T], len(trees)),
		firstColumn: map[int]int{},
		setColumnOf: map[int]int{},
		thresholds:  map[int][]float32{},
	}
	codes := map[int][]int{}
	for i, t := range trees {
		if t.Nodes == nil {
			continue
		}
		v.trees[i] = &vectorTree[T]{}
		for _, at := range orders[i] {
			switch node := t.Nodes[at]; {
			case node.Leaf:
			case node.Categorical:
				codes[node.Feature] = append(codes[node.Feature], node.RightCategories...)
			default:
				v.thresholds[node.Feature] = append(v.thresholds[node.Feature], node.Threshold)
			}
		}
	}
	for _, feature := range slices.Sorted(maps.Keys(v.thresholds)) {
		v.addColumns(feature)
	}
	v.blockBytes = 2 * blockRows * len(v.columns)
	v.addSetColumns(codes)
	v.setBins = v.blockBytes
	for i, t := range v.trees {
		if t == nil {
			continue
		}
		if !v.addByLevel(t, trees[i].Nodes, len(orders[i])/2) {
			v.addNode(t, trees[i].Nodes, 0)
		}
	}
	v.chooseAdders()
	v.firstColumn = nil
	v.setColumnOf = nil
	v.thresholds = nil
	return v
}

func (v *vectorLayout[T]) addColumns(feature int) {
	slices.Sort(v.thresholds[feature])
	v.thresholds[feature] = slices.Compact(v.thresholds[feature])
	v.firstColumn[feature] = len(v.columns)
	for some := range slices.Chunk(v.thresholds[feature], thresholdsPerColumn) {
		v.columns = append(v.columns, newBinColumn(feature, some))
	}
}

func newBinColumn(feature int, thresholds []float32) binColumn {
	c := binColumn{feature: feature, steps: bits.Len(uint(len(thresholds)))}
	// No value reaches these.
	all := slices.Repeat([]float32{float32(math.NaN())}, 1<<c.steps)
	copy(all, thresholds)
	for size := len(all); size > 1; size /= 2 {
		var middles []float32
		for part := range slices.Chunk(all, size) {
			middles = append(middles, part[size/2-1])
		}
		c.thresholds = appendPlanes(c.thresholds, middles)
	}
	return c
}

func (v *vectorLayout[T]) addNode(t *vectorTree[T], nodes []Node, at int) {
	node := nodes[at]
	if node.Leaf {
		t.leaves = append(t.leaves, T(node.Value))
		return
	}
	fourTimes := func(b int) uint32 { return uint32(b) * 0x01010101 }
	start, firstRight := v.addSplit(t, node)
	own := len(t.splits)
	t.splits = append(t.splits, byteSplit{uint32(start), fourTimes(firstRight), fourTimes(len(t.leaves))})
	v.addNode(t, nodes, node.Left)
	t.splits[own][3] = fourTimes(len(t.leaves))
	v.addNode(t, nodes, node.Right)
}

// addSplit says where a split's bins start, and which is the first to go right.
func (v *vectorLayout[T]) addSplit(t *vectorTree[T], node Node) (start, firstRight int) {
	if node.Categorical {
		return v.addSet(t, node), 0
	}
	rank, _ := slices.BinarySearch(v.thresholds[node.Feature], node.Threshold)
	column := v.firstColumn[node.Feature] + rank/thresholdsPerColumn
	start = 2 * blockRows * column
	if !node.MissingLeft {
		start += blockRows
	}
	return start, (rank%thresholdsPerColumn + 1) ^ binSign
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
		binValues(column, &c.thresholds[0], c.steps, out)
	}
	for i := range v.setColumns {
		v.setColumns[i].load(bins, rows, features)
	}
}

// find gives the leaf of each row.
func (v *vectorLayout[T]) find(t *vectorTree[T], bins []byte, found *[blockRows]byte) {
	if len(t.pages) > 0 {
		binSets(t.pages, bins)
	}
	switch l := t.byLevel; {
	case l == nil:
		findLeaves(t.splits, bins, found)
	case v.wide:
		findLeavesByLevelWide(&l.starts, &l.firstRight, l.levels, bins, found)
	default:
		findLeavesByLevel(&l.starts, &l.firstRight, l.levels, bins, found)
	}
}

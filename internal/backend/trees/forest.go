// Package trees scores ensembles of decision trees, a block of rows at a time.
//
// Several rows step down a tree together, one level at a time. A step is
// arithmetic only, so the processor overlaps the rows and has no branch to guess:
//
//   - Values become integers in the same order, so a comparison is a subtraction.
//   - A missing value becomes the lowest or the highest integer. A feature whose
//     splits send it both ways gets two columns.
//   - A node's children are neighbours, so the comparison is added to an index.
//   - A leaf points to itself, so rows that arrive early just stay.
//
// With AVX2, most trees take the faster way that vector.go describes.
package trees

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
)

// Node is a split or a leaf, as a model file has it. The root is at index 0.
type Node struct {
	Leaf  bool
	Value float64
	// Cover is the weight of the training rows that reached the node.
	Cover float64

	Feature     int
	Left, Right int
	MissingLeft bool
	// Values below Threshold go left, unless the split is categorical. Then the
	// codes in RightCategories go right, and all others left.
	Threshold       float32
	Categorical     bool
	RightCategories []int
}

// Tree adds its leaf's value to one of the outputs.
type Tree struct {
	Output int
	Nodes  []Node
	// Values, if set, has several for each node in place of its own, for the outputs from Output on.
	Values []float64
}

// forOutput is the tree of only one of those.
func (t Tree) forOutput(index int) Tree {
	count := len(t.Values) / len(t.Nodes)
	single := Tree{Output: t.Output + index, Nodes: slices.Clone(t.Nodes)}
	for i := range single.Nodes {
		single.Nodes[i].Value = t.Values[i*count+index]
	}
	return single
}

// Sum is the type in which a library adds its leaves up.
type Sum interface{ float32 | float64 }

// Forest is an ensemble laid out for scoring. It is safe for concurrent use.
type Forest[T Sum] struct {
	layout
	base []T
	// leaves and covers have a value for each node of each tree.
	leaves [][]T
	covers [][]float64
	// vectors is nil on a processor without AVX2.
	vectors *vectorLayout[T]
	blocks  sync.Pool
	// span is how many blocks each tree scores before the next.
	span int
}

// layout is all of a forest that finds the leaves.
type layout struct {
	features int
	trees    []tree
	columns  []column
	// categoryBits holds the sets of all categorical splits. Bit 0 is never set.
	categoryBits []uint32
}

// column is one feature of a block, as one kind of split sees it.
type column struct {
	feature     int
	missingLeft bool
	categorical bool
}

type tree struct {
	output, depth int
	splits        []split
	// sets is nil in a tree that has no categorical split.
	sets []categorySet
	// deep has the splits once more, for a deep tree.
	deep []deepSplit
	// repeats says that it has the splits of the tree before it, and so the same leaf for each row.
	repeats bool
}

// split goes to node left, plus one if the value at start+row is above limit.
type split struct {
	limit       int32
	start, left uint32
}

// categorySet is the bits from first on. The last, first+size, is never set.
type categorySet struct{ first, size uint32 }

const (
	// maxCategory is where float32 stops telling integers apart.
	maxCategory     = 1 << 24
	maxCategoryBits = 1 << 31
)

// New lays the trees out. Each output starts from its value in base.
func New[T Sum](features int, base []T, trees []Tree) (*Forest[T], error) {
	f := &Forest[T]{layout: layout{features: features, categoryBits: []uint32{0}}, base: base}
	b := builder{layout: &f.layout, columnOf: map[column]int{}}
	// small has those that fit the vector path, and empty ones in place of the others.
	var small []Tree
	var orders [][]int
	for i, source := range trees {
		order, err := b.add(source, len(base))
		if err != nil {
			return nil, fmt.Errorf("tree %d is damaged: %w", i, err)
		}
		laidOut := f.trees[len(f.trees)-1]
		covers := make([]float64, len(order))
		for node, original := range order {
			covers[node] = source.Nodes[original].Cover
		}
		for index := range max(1, len(source.Values)/len(source.Nodes)) {
			single := source
			if source.Values != nil {
				single = source.forOutput(index)
			}
			if index > 0 {
				laidOut.output = single.Output
				laidOut.repeats = true
				f.trees = append(f.trees, laidOut)
			}
			f.addLeaves(single, order, covers)
			if !fitsVectors(single, order) {
				single = Tree{}
			}
			small = append(small, single)
			orders = append(orders, order)
		}
	}
	f.span = f.spanOfBlocks()
	if hasVectors {
		f.vectors = newVectorLayout[T](small, orders)
	}
	return f, nil
}

func (f *Forest[T]) addLeaves(t Tree, order []int, covers []float64) {
	leaves := make([]T, len(order))
	for node, original := range order {
		leaves[node] = T(t.Nodes[original].Value)
	}
	f.leaves = append(f.leaves, leaves)
	f.covers = append(f.covers, covers)
}

type builder struct {
	*layout
	columnOf map[column]int
}

// add renumbers the nodes breadth first, which puts siblings side by side, and
// returns their old numbers.
func (b *builder) add(source Tree, outputs int) ([]int, error) {
	if source.Output < 0 || source.Output >= outputs || len(source.Nodes) == 0 {
		return nil, errors.New("it is empty, or belongs to no output")
	}
	t := tree{output: source.Output}
	order := []int{0}
	depths := []int{0}
	seen := make([]bool, len(source.Nodes))
	hasSets := false
	for i := 0; i < len(order); i++ {
		if order[i] < 0 || order[i] >= len(seen) || seen[order[i]] {
			return nil, errors.New("its nodes do not form a tree")
		}
		seen[order[i]] = true
		node := source.Nodes[order[i]]
		s := split{limit: math.MaxInt32, left: uint32(i)}
		set := categorySet{}
		if !node.Leaf {
			var err error
			s, set, err = b.layOut(node)
			if err != nil {
				return nil, err
			}
			s.left = uint32(len(order))
			hasSets = hasSets || node.Categorical
			order = append(order, node.Left, node.Right)
			depths = append(depths, depths[i]+1, depths[i]+1)
		}
		t.splits = append(t.splits, s)
		t.sets = append(t.sets, set)
	}
	t.depth = depths[len(depths)-1]
	if !hasSets {
		t.sets = nil
	}
	t.deep = t.compact()
	b.trees = append(b.trees, t)
	return order, nil
}

func (b *builder) layOut(node Node) (s split, set categorySet, err error) {
	if node.Feature < 0 || node.Feature >= b.features {
		return s, set, fmt.Errorf("it splits on feature %d of %d", node.Feature, b.features)
	}
	c := column{node.Feature, node.MissingLeft, node.Categorical}
	if _, known := b.columnOf[c]; !known {
		b.columnOf[c] = len(b.columns)
		b.columns = append(b.columns, c)
	}
	s.start = uint32(b.columnOf[c] * blockRows)
	if !node.Categorical {
		if math.IsNaN(float64(node.Threshold)) {
			return s, set, errors.New("a threshold is not a number")
		}
		s.limit = ordered(node.Threshold) - 1
		return s, set, nil
	}
	// Only a missing value that goes right is above this.
	s.limit = math.MaxInt32 - 1
	set, err = b.addSet(node.RightCategories)
	return s, set, err
}

func (b *builder) addSet(codes []int) (categorySet, error) {
	if len(codes) == 0 {
		return categorySet{}, nil
	}
	word := len(b.categoryBits)
	highest := slices.Max(codes)
	if slices.Min(codes) < 0 || highest >= maxCategory || 32*word+highest >= maxCategoryBits {
		return categorySet{}, errors.New("its categories are out of range")
	}
	b.categoryBits = append(b.categoryBits, make([]uint32, (highest+1)/32+1)...)
	for _, code := range codes {
		b.categoryBits[word+code/32] |= 1 << (code % 32)
	}
	return categorySet{first: uint32(32 * word), size: uint32(highest + 1)}, nil
}

// ordered maps floats to integers in the same order, and both zeros to one.
func ordered(value float32) int32 {
	bits := int32(math.Float32bits(value))
	sign := bits >> 31
	return (bits&math.MaxInt32 ^ sign) - sign
}

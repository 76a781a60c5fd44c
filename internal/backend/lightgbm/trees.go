package lightgbm

import (
	"errors"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/backend/trees"
)

// The bits of decision_type.
const (
	categoricalBit, defaultLeftBit = 1, 2

	missingNone, missingZero = 0, 1
)

type converter struct {
	features int
	columns  []column
	index    map[columnKey]int
	trees    []trees.Tree
	// thresholds has that of each split of each tree.
	thresholds [][]float64
}

func (c *converter) add(tree section, output int) error {
	if tree["is_linear"] == "1" {
		return errors.New("it is a linear tree, which is not supported; train without linear_tree")
	}
	r := &reader{section: tree}
	leaves := r.int("num_leaves")
	values := r.floats("leaf_value", max(1, leaves))
	splits := max(0, leaves-1)
	features := r.ints("split_feature", splits)
	decisions := r.ints("decision_type", splits)
	left := r.ints("left_child", splits)
	right := r.ints("right_child", splits)
	thresholds := r.floats("threshold", splits)
	bounds := r.ints("cat_boundaries", -1)
	bits := r.ints("cat_threshold", -1)
	if r.err != nil {
		return r.err
	}
	// The leaves follow the splits, and a child that is one is written as ^leaf.
	child := func(n int) int {
		if n < 0 {
			return splits + ^n
		}
		return n
	}
	nodes := make([]trees.Node, splits, splits+len(values))
	for i := range nodes {
		key := columnKey{features[i], decisions[i] >> 2 & 3, decisions[i]&categoricalBit != 0}
		if key.feature < 0 || key.feature >= c.features || math.IsNaN(thresholds[i]) {
			return errors.New("a split is damaged")
		}
		nodes[i] = trees.Node{
			Feature:     c.columnFor(key),
			Left:        child(left[i]),
			Right:       child(right[i]),
			MissingLeft: decisions[i]&defaultLeftBit != 0,
		}
		if !key.categorical {
			c.columns[nodes[i].Feature].thresholds = append(c.columns[nodes[i].Feature].thresholds, thresholds[i])
			continue
		}
		codes, ok := categories(bounds, bits, int(thresholds[i]))
		if !ok {
			return errors.New("its categories are damaged")
		}
		// LightGBM sends the set left, and all else right, a missing value too.
		n := &nodes[i]
		n.Categorical = true
		n.RightCategories = codes
		n.Left, n.Right = n.Right, n.Left
		n.MissingLeft = true
	}
	for _, value := range values {
		nodes = append(nodes, trees.Node{Leaf: true, Value: value})
	}
	if covers := slices.Concat(r.floats("internal_count", -1), r.floats("leaf_count", -1)); len(covers) == len(nodes) {
		for i, cover := range covers {
			nodes[i].Cover = cover
		}
	}
	c.trees = append(c.trees, trees.Tree{Output: output, Nodes: nodes})
	c.thresholds = append(c.thresholds, thresholds)
	return nil
}

func (c *converter) columnFor(key columnKey) int {
	if _, known := c.index[key]; !known {
		c.index[key] = len(c.columns)
		c.columns = append(c.columns, column{columnKey: key})
	}
	return c.index[key]
}

func categories(bounds, bits []int, set int) (codes []int, ok bool) {
	if set < 0 || set >= len(bounds)-1 || bounds[set] < 0 || bounds[set] > bounds[set+1] || bounds[set+1] > len(bits) {
		return nil, false
	}
	for word, value := range bits[bounds[set]:bounds[set+1]] {
		for bit := range 32 {
			if value>>bit&1 == 1 {
				codes = append(codes, 32*word+bit)
			}
		}
	}
	return codes, true
}

// rankThresholds rewrites "value <= threshold i" as "rank < i+1".
func (c *converter) rankThresholds() error {
	for i := range c.columns {
		c.columns[i].sortThresholds()
		if len(c.columns[i].thresholds) >= 1<<24 {
			return errors.New("a feature has more thresholds than can be told apart")
		}
	}
	for t, thresholds := range c.thresholds {
		for i, threshold := range thresholds {
			node := &c.trees[t].Nodes[i]
			rank, _ := slices.BinarySearch(c.columns[node.Feature].thresholds, threshold)
			node.Threshold = float32(rank + 1)
		}
	}
	return nil
}

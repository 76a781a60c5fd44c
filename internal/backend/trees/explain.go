package trees

import (
	"errors"
	"slices"
)

// This is exact TreeSHAP, in time that grows with a tree's nodes and depth, and not with
// the square of its depth.
//
// Let each feature be known with chance t. A split on a known feature sends a row its own
// way, and any other split sends it both ways, by the shares of the training rows. The chance
// of reaching a leaf is then a product with a factor for each feature on the way:
//
//	t*follows + (1-t)*share
//
// where follows is 1 if the row goes this way at all of the feature's splits, and share is the
// product of their shares. A feature's Shapley value is the integral, over t from 0 to 1, of how
// much knowing it changes the tree's mean. That is a polynomial of lower degree than the
// features on a path, so Gauss's rule gives it exactly from half as many values of t.

// four holds a quantity at four values of t. A struct stays in registers, and an array does not.
type four struct{ a, b, c, d float64 }

func (x four) times(y four) four { return four{x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d} }

func (x four) plus(y four) four { return four{x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d} }

func (x four) dot(y four) float64 { return x.a*y.a + x.b*y.b + (x.c*y.c + x.d*y.d) }

func each(t four, f func(float64) float64) four { return four{f(t.a), f(t.b), f(t.c), f(t.d)} }

// edge is the step from a node's parent to it.
type edge struct {
	parent, feature int
	// earlier is the nearest node above whose edge has the same feature, or else the root.
	earlier int
	// own is this step's share of the training rows, and share that with the earlier ones'.
	own, share float64
	// features is how many different ones the path has.
	features int
}

// effect is what an edge does to the chance of its leaves, and how much of their weighted
// values is due to its feature, beyond what the earlier edge has counted.
type effect struct{ factor, due four }

// The cases of an edge: the sum of whether a row follows it, and whether it follows the earlier.
const leftEarlier, leavesHere, follows = 0, 1, 2

// CanExplain says why the trees cannot be explained, if so.
func (f *Forest[T]) CanExplain() error {
	for i, covers := range f.covers {
		if f.trees[i].depth > 0 && !(covers[0] > 0) {
			return errors.New("the model's file does not say how many training rows reached each node")
		}
	}
	return nil
}

// Explain gives, for each output of each row, the contribution of each owner and then the
// bias. Feature i belongs to ownerOf[i], which lets several count as one.
func (f *Forest[T]) Explain(features []float32, ownerOf []int, owners int) []float64 {
	width := len(f.base) * (owners + 1)
	all := make([]float64, len(features)/f.features*width)
	keys := make([]int32, (len(features)/f.features+blockRows-1)/blockRows*blockRows*len(f.columns))
	x := explaining{layout: &f.layout, keys: keys, rows: len(features) / f.features, width: width}
	for block := range slices.Chunk(features, blockRows*f.features) {
		f.load(keys, block, len(block)/f.features)
		keys = keys[blockRows*len(f.columns):]
	}
	biases := make([]float64, len(f.base))
	for i := range f.trees {
		x.tree = &f.trees[i]
		x.findEdges(f.covers[i], ownerOf)
		x.values = x.values[:0]
		for _, value := range f.leaves[i] {
			x.values = append(x.values, float64(value))
		}
		biases[x.tree.output] += x.mean(0)
		x.addTree(all[min(len(all), x.tree.output*(owners+1)):])
	}
	for at := owners; at < len(all); at += owners + 1 {
		output := at % width / (owners + 1)
		all[at] = float64(f.base[output]) + biases[output]
	}
	return all
}

// explaining is the work on one batch, a tree at a time. Parents come before their children.
type explaining struct {
	*layout
	// keys has the blocks of all rows, each of which has width contributions.
	keys        []int32
	rows, width int

	tree    *tree
	edges   []edge
	values  []float64
	effects [][3]effect
	// These are for one row: the case of each edge, and the chance or the weighted value of each node.
	cases   []uint8
	weights []four
}

func (t *tree) isLeaf(node int) bool { return int(t.splits[node].left) == node }

func (x *explaining) findEdges(covers []float64, ownerOf []int) {
	x.edges = append(x.edges[:0], edge{feature: -1, own: 1, share: 1})
	for node, s := range x.tree.splits {
		if x.tree.isLeaf(node) {
			continue
		}
		feature := ownerOf[x.columns[s.start/blockRows].feature]
		earlier := node
		for earlier != 0 && x.edges[earlier].feature != feature {
			earlier = x.edges[earlier].parent
		}
		e := edge{parent: node, feature: feature, earlier: earlier, features: x.edges[node].features}
		if earlier == 0 {
			e.features++
		}
		for _, cover := range covers[s.left:][:2] {
			e.own = 0
			if covers[node] > 0 {
				e.own = cover / covers[node]
			}
			e.share = e.own * x.edges[earlier].share
			x.edges = append(x.edges, e)
		}
	}
}

// mean is the value of a node when no feature is known.
func (x *explaining) mean(node int) float64 {
	if x.tree.isLeaf(node) {
		return x.values[node]
	}
	left := int(x.tree.splits[node].left)
	return x.edges[left].own*x.mean(left) + x.edges[left+1].own*x.mean(left+1)
}

// addTree takes the contributions from the first row's of the tree's output on.
func (x *explaining) addTree(contributions []float64) {
	nodes := len(x.edges)
	x.effects = slices.Grow(x.effects[:0], nodes)[:nodes]
	x.cases = slices.Grow(x.cases[:0], nodes)[:nodes]
	x.weights = slices.Grow(x.weights[:0], nodes)[:nodes]
	longest := slices.MaxFunc(x.edges, func(a, b edge) int { return a.features - b.features }).features
	for _, points := range gaussPoints((longest + 7) / 8) {
		x.findEffects(points)
		for row := range x.rows {
			block := row / blockRows * blockRows * len(x.columns)
			x.goDown(x.keys[block+row%blockRows:])
			x.goUp(contributions[row*x.width:])
		}
	}
}

func (x *explaining) findEffects(p points) {
	for node := 1; node < len(x.edges); node++ {
		e := x.edges[node]
		before := x.edges[e.earlier].share
		// A factor's relative change when its feature becomes known is its gain.
		factor := func(share, t float64) float64 { return t + (1-t)*share }
		gain := func(share, t float64) float64 { return (1 - share) / factor(share, t) }
		x.effects[node][follows] = effect{
			each(p.t, func(t float64) float64 { return factor(e.share, t) / factor(before, t) }),
			each(p.t, func(t float64) float64 { return gain(e.share, t) - gain(before, t) }).times(p.weight),
		}
		x.effects[node][leavesHere] = effect{
			each(p.t, func(t float64) float64 { return (1 - t) * e.share / factor(before, t) }),
			each(p.t, func(t float64) float64 { return -1/(1-t) - gain(before, t) }).times(p.weight),
		}
		x.effects[node][leftEarlier] = effect{factor: four{e.own, e.own, e.own, e.own}}
	}
}

// goDown finds the case of each edge, and the chance of reaching each node.
func (x *explaining) goDown(keys []int32) {
	edges, cases, weights, effects := x.edges, x.cases, x.weights, x.effects
	cases[0] = follows
	weights[0] = four{1, 1, 1, 1}
	for left := 1; left+1 < len(edges); left += 2 {
		e := &edges[left]
		followed := cases[e.earlier] / follows
		goesRight := uint8(x.turn(e.parent, keys))
		cases[left] = followed + followed&(1-goesRight)
		cases[left+1] = followed + followed&goesRight
		chance := weights[e.parent]
		weights[left] = chance.times(effects[left][cases[left]].factor)
		weights[left+1] = chance.times(effects[left+1][cases[left+1]].factor)
	}
}

// turn is 1 if the row goes right, as in walkWithSets.
func (x *explaining) turn(node int, keys []int32) uint32 {
	s := &x.tree.splits[node]
	value := keys[s.start]
	if x.tree.sets == nil {
		return above(value, s.limit)
	}
	set := x.tree.sets[node]
	bit := set.first + min(uint32(value), set.size)
	return above(value, s.limit) | x.categoryBits[bit/32]>>(bit%32)&1
}

// goUp sums the weighted values of the leaves below each edge, and gives its feature its due.
func (x *explaining) goUp(contributions []float64) {
	edges, cases, weights, effects := x.edges, x.cases, x.weights, x.effects
	for left := len(edges) - 2; left > 0; left -= 2 {
		a, b := x.weighted(left), x.weighted(left+1)
		e := &edges[left]
		contributions[e.feature] += a.dot(effects[left][cases[left]].due) + b.dot(effects[left+1][cases[left+1]].due)
		weights[e.parent] = a.plus(b)
	}
}

func (x *explaining) weighted(node int) four {
	if value := x.values[node]; x.tree.isLeaf(node) {
		return x.weights[node].times(four{value, value, value, value})
	}
	return x.weights[node]
}

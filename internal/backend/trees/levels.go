package trees

// A shallow tree that is nearly full is quicker taken a level at a time: each row picks
// the bin of the one split that it has come to, and no other split is tried.
const (
	maxLevels = 6
	// placesPerSplit is how many places cost as much as a split that is tried on every row.
	placesPerSplit = 3
)

// levelTree is a tree made full. The root is at place 1, and the children of place p are
// the right one at 2p and the left one at 2p+1. A leaf above the last level fills all below it.
type levelTree struct {
	// These are as in a byteSplit.
	starts     [1 << maxLevels]uint32
	firstRight [1 << maxLevels]byte
	levels     int
}

func levelsBelow(nodes []Node, at int) int {
	if nodes[at].Leaf {
		return 0
	}
	return 1 + max(levelsBelow(nodes, nodes[at].Left), levelsBelow(nodes, nodes[at].Right))
}

// addByLevel reports false for a tree that is too deep, or too sparse.
func (v *vectorLayout[T]) addByLevel(t *vectorTree[T], nodes []Node, splits int) bool {
	levels := levelsBelow(nodes, 0)
	if levels > maxLevels || 1<<levels > placesPerSplit*splits {
		return false
	}
	t.byLevel = &levelTree{levels: levels}
	v.addPlace(t, nodes, 0, 1)
	return true
}

func (v *vectorLayout[T]) addPlace(t *vectorTree[T], nodes []Node, at, place int) {
	node := nodes[at]
	if place >= 1<<t.byLevel.levels {
		t.leaves = append(t.leaves, T(node.Value))
		return
	}
	right, left := at, at
	if !node.Leaf {
		start, firstRight := v.addSplit(t, node)
		t.byLevel.starts[place] = uint32(start)
		t.byLevel.firstRight[place] = byte(firstRight)
		right, left = node.Right, node.Left
	}
	v.addPlace(t, nodes, right, 2*place)
	v.addPlace(t, nodes, left, 2*place+1)
}

package trees

import "math"

// A deep tree does not fit the nearest cache. So its nodes are made smaller, it scores several blocks
// while it is at hand, and it is walked in assembly, which has registers enough and checks no bounds.

// deepSpan is the most blocks.
const deepSpan = 32

// spanOfBlocks grows with the forest, as it is either the rows or the trees that come from a far cache.
func (l *layout) spanOfBlocks() int {
	const nodesPerBlock, mostColumns = 48 << 10, 4096
	nodes := 0
	for i := range l.trees {
		if l.trees[i].isDeep() {
			nodes += len(l.trees[i].splits)
		}
	}
	return max(1, min(nodes/nodesPerBlock, deepSpan, mostColumns/(1+len(l.columns))))
}

// deepSplit is a split in one word: its limit, and above that 16 bits each of its start and of the distance
// to its left child.
type deepSplit = uint64

func (t *tree) isDeep() bool { return len(t.splits) >= 2*maxLeaves }

// compact is nil for a tree that has to be walked as any other.
func (t *tree) compact() []deepSplit {
	if !hasVectors || !t.isDeep() || t.sets != nil {
		return nil
	}
	deep := make([]deepSplit, len(t.splits))
	for node, s := range t.splits {
		distance := s.left - uint32(node)
		if max(s.start, distance) > math.MaxUint16 {
			return nil
		}
		deep[node] = uint64(uint32(s.limit)) | uint64(s.start)<<32 | uint64(distance)<<48
	}
	return deep
}

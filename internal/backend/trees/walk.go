package trees

import "math"

// The portable path walks eight rows down a tree together. Their steps do not depend on
// each other, so the processor overlaps them.
const walkRows = 8

// walk finds the leaf of each row.
func (f *layout) walk(t *tree, keys []int32, leaves []uint32) {
	if t.depth == 0 {
		clear(leaves)
		return
	}
	if t.sets != nil {
		for row := 0; row < len(leaves); row += walkRows {
			f.walkWithSets(t, keys[row:], leaves[row:min(row+walkRows, len(leaves))])
		}
		return
	}
	if t.deep != nil && len(leaves) >= walkRows {
		for row := 0; row < len(leaves); row += walkRows {
			// The last eight may overlap those before.
			first := min(row, len(leaves)-walkRows)
			walkDeep(&t.deep[0], &keys[first], (*[walkRows]uint32)(leaves[first:]))
		}
		return
	}
	row := 0
	for ; row+walkRows <= len(leaves); row += walkRows {
		walkEight(t, keys[row:], (*[walkRows]uint32)(leaves[row:]))
	}
	for ; row < len(leaves); row++ {
		leaves[row] = walkOne(t, keys[row:])
	}
}

func above(value, limit int32) uint32 { return uint32(uint64(int64(limit)-int64(value)) >> 63) }

func step(splits []split, keys []int32, node, row uint32) uint32 {
	s := &splits[node]
	return s.left + above(keys[s.start+row], s.limit)
}

func walkOne(t *tree, keys []int32) (node uint32) {
	for range t.depth {
		next := step(t.splits, keys, node, 0)
		if next == node {
			break
		}
		node = next
	}
	return node
}

// walkEight spells its rows out, so that they stay in registers.
func walkEight(t *tree, keys []int32, leaves *[walkRows]uint32) {
	var a, b, c, d, e, f, g, h, before uint32
	splits := t.splits
	for range t.depth {
		a = step(splits, keys, a, 0)
		b = step(splits, keys, b, 1)
		c = step(splits, keys, c, 2)
		d = step(splits, keys, d, 3)
		e = step(splits, keys, e, 4)
		f = step(splits, keys, f, 5)
		g = step(splits, keys, g, 6)
		h = step(splits, keys, h, 7)
		// A child's number is above its parent's, so the sum stays only when all have arrived.
		sum := a + b + c + d + e + f + g + h
		if sum == before {
			break
		}
		before = sum
	}
	*leaves = [walkRows]uint32{a, b, c, d, e, f, g, h}
}

// walkWithSets looks every value up in its node's set. That of a numeric split
// is empty, and a negative value lands on the last bit, which is never set.
func (f *layout) walkWithSets(t *tree, keys []int32, at []uint32) {
	splits, sets, categoryBits := t.splits, t.sets[:len(t.splits)], f.categoryBits
	clear(at)
	for range t.depth {
		var moved uint32
		for row, node := range at {
			s, set := &splits[node], sets[node]
			value := keys[int(s.start)+row]
			// This is the lesser of the two, with no branch.
			beyond := int64(uint32(value)) - int64(set.size)
			bit := set.first + set.size + uint32(beyond&(beyond>>63))
			next := s.left + (above(value, s.limit) | categoryBits[bit/32]>>(bit%32)&1)
			at[row] = next
			moved |= next ^ node
		}
		if moved == 0 {
			return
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

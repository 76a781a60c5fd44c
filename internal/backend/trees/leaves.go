package trees

import "slices"

// fewLeaves is how many are looked up in registers.
const fewLeaves = 64

// leafAdder adds the leaf that each row has found to its sum.
type leafAdder[T Sum] = func(sums *[blockRows]T, found *[blockRows]byte)

// chooseAdders puts the leaves of all trees in one slice. It ends in padding, so that any byte is a safe index.
func (v *vectorLayout[T]) chooseAdders() {
	trees := slices.DeleteFunc(slices.Clone(v.trees), func(t *vectorTree[T]) bool { return t == nil })
	var all []T
	for _, t := range trees {
		all = append(all, t.leaves...)
	}
	all = append(all, make([]T, maxLeaves)...)
	for _, t := range trees {
		t.leaves = all[:len(t.leaves)]
		t.addLeaves = adderOf(t.leaves, v.wide)
		all = all[len(t.leaves):]
	}
}

func adderOf[T Sum](leaves []T, wide bool) leafAdder[T] {
	if len(leaves) > fewLeaves {
		return oneByOne(leaves)
	}
	if floats, areFloats := any(leaves).([]float32); areFloats {
		return any(fewFloats(floats, wide)).(leafAdder[T])
	}
	return any(fewDoubles(any(leaves).([]float64), wide)).(leafAdder[T])
}

func fewFloats(leaves []float32, wide bool) leafAdder[float32] {
	if !wide {
		table := (*[fewLeaves / planeBytes]planes)(appendPlanes(nil, leaves[:fewLeaves]))
		return func(sums *[blockRows]float32, found *[blockRows]byte) { addLeaves(sums, table, found) }
	}
	table := (*[fewLeaves]float32)(leaves[:fewLeaves])
	return func(sums *[blockRows]float32, found *[blockRows]byte) { addLeavesWide(sums, table, found) }
}

func fewDoubles(leaves []float64, wide bool) leafAdder[float64] {
	if !wide {
		return oneByOne(leaves)
	}
	table := (*[fewLeaves]float64)(leaves[:fewLeaves])
	return func(sums *[blockRows]float64, found *[blockRows]byte) { addDoublesWide(sums, table, found) }
}

func oneByOne[T Sum](leaves []T) leafAdder[T] {
	table := (*[maxLeaves]T)(leaves[:maxLeaves])
	return func(sums *[blockRows]T, found *[blockRows]byte) {
		for row := 0; row < blockRows-3; row += 4 {
			sums[row] += table[found[row]]
			sums[row+1] += table[found[row+1]]
			sums[row+2] += table[found[row+2]]
			sums[row+3] += table[found[row+3]]
		}
	}
}

package trees

import "math"

// leafPlanes are a tree's leaves for AVX2, which looks up 32 bytes far sooner than eight floats. Plane i
// has byte i of each leaf. A look-up covers sixteen, so each sixteen hold only how they differ from
// those before them, and a leaf is the XOR of the bytes at its own place and at every sixteenth below.
type leafPlanes = [4][fewLeaves]byte

func planesOf(leaves []float32) *leafPlanes {
	var planes leafPlanes
	for at, leaf := range leaves {
		bits := math.Float32bits(leaf)
		if at >= 16 {
			bits ^= math.Float32bits(leaves[at-16])
		}
		for i := range planes {
			planes[i][at] = byte(bits >> (8 * i))
		}
	}
	return &planes
}

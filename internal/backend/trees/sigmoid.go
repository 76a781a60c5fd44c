package trees

import "math"

// Sigmoid turns sums into probabilities, in place. One at a time, that costs as much as eight trees.
func Sigmoid(sums []float32) {
	if !hasVectors {
		for i, sum := range sums {
			sums[i] = 1 / (1 + float32(math.Exp(-float64(sum))))
		}
		return
	}
	if len(sums) >= lanes {
		sigmoids(&sums[0], len(sums)/lanes)
	}
	// The rest goes the same way, so that a row's score does not depend on its place in the batch.
	var last [lanes]float32
	rest := sums[len(sums)-len(sums)%lanes:]
	copy(last[:], rest)
	sigmoids(&last[0], 1)
	copy(rest, last[:])
}

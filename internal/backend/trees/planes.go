package trees

import (
	"math"
	"slices"
)

const planeBytes = 16

// planes are sixteen floats of a table, for AVX2, which looks up 32 bytes far sooner than eight floats. Plane i
// has byte i of each. They hold only how they differ from the sixteen before them, so a float is the XOR of
// the bytes at its own place and at every sixteenth below.
type planes = [4][planeBytes]byte

func appendPlanes(table []planes, floats []float32) []planes {
	var before [planeBytes]uint32
	for sixteen := range slices.Chunk(floats, planeBytes) {
		var own planes
		for at, value := range sixteen {
			bits := math.Float32bits(value)
			for i := range own {
				own[i][at] = byte((bits ^ before[at]) >> (8 * i))
			}
			before[at] = bits
		}
		table = append(table, own)
	}
	return table
}

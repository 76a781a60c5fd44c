//go:build !purego

package number

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// shortWindow is the bytes that scanShort loads: a sign and a vector.
const shortWindow = 17

// scanShort is scanAny for a number that ends within its window. It leaves Length 0 for any other.
//
//go:noescape
func scanShort(text *byte, limit int) (value float64, length, whole, fraction int)

// scanShort reads these.
var (
	floatPowers = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}
	// shuffles[whole][fraction] moves so many digits, without their point, to the end of a vector of zeros.
	shuffles = makeShuffles()
)

func makeShuffles() (all [16][16][16]int8) {
	for whole := range 16 {
		for fraction := range 16 - whole {
			for to := range 16 {
				from := to - (16 - whole - fraction)
				all[whole][fraction][to] = int8(from + oneIf(from >= whole))
			}
		}
	}
	return all
}

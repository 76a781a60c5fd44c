//go:build !purego

package number

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// shuffles[whole][fraction] moves so many digits, without their point, to the end of a vector of zeros.
var shuffles = makeShuffles()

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

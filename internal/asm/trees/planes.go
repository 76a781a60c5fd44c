package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// planesBytes is the size of the planes of sixteen floats.
const planesBytes = 64

// lookUp gives the floats at 32 indexes, from a table of so many. Planes for which an index has become negative give 0.
func lookUp(table Mem, count int, indexes, sixteen reg.VecVirtual) []reg.VecVirtual {
	var bytes [4]reg.VecVirtual
	for first := 0; first < count; first += 16 {
		if first > 0 {
			lower := YMM()
			VPSUBB(sixteen, indexes, lower)
			indexes = lower
		}
		for i := range bytes {
			picked := YMM()
			VBROADCASTI128(table.Offset(first/16*planesBytes+16*i), picked)
			VPSHUFB(indexes, picked, picked)
			if first > 0 {
				VPXOR(bytes[i], picked, picked)
			}
			bytes[i] = picked
		}
	}
	return joinBytes(bytes)
}

// joinBytes makes 32 floats of their first, second, third and fourth bytes.
func joinBytes(bytes [4]reg.VecVirtual) (floats []reg.VecVirtual) {
	for _, unpack := range []func(...Op){VPUNPCKLBW, VPUNPCKHBW} {
		low, high, first, second := YMM(), YMM(), YMM(), YMM()
		unpack(bytes[1], bytes[0], low)
		unpack(bytes[3], bytes[2], high)
		VPUNPCKLWD(high, low, first)
		VPUNPCKHWD(high, low, second)
		floats = append(floats, first, second)
	}
	return floats
}

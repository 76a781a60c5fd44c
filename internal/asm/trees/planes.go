package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// planeParts is how many tables of sixteen bytes a plane has.
const planeParts = 4

func addLeaves() {
	constants := GLOBL("planeConstants", RODATA|NOPTR)
	// Unpacking works within each half of a vector, so the rows first go to where it wants them.
	for i, word := range []uint32{0, 2, 4, 6, 1, 3, 5, 7, 0x10101010} {
		DATA(4*i, U32(word))
	}

	TEXT("addLeaves", NOSPLIT, "func(sums *[128]float32, planes *[4][64]byte, found *[128]byte)")
	Pragma("noescape")
	sums := pointer("sums")
	planes := pointer("planes")
	found := pointer("found")
	order := YMM()
	VMOVDQU(constants, order)
	sixteen := broadcast(constants.Offset(vectorBytes))
	for row := 0; row < blockRows; row += vectorBytes {
		indexes := [planeParts]reg.VecVirtual{YMM(), YMM(), YMM(), YMM()}
		VPERMD(found.Offset(row), order, indexes[0])
		for part := 1; part < planeParts; part++ {
			VPSUBB(sixteen, indexes[part-1], indexes[part])
		}
		var bytes [4]reg.VecVirtual
		for i := range bytes {
			bytes[i] = lookUpPlane(planes.Offset(64*i), indexes)
		}
		for i, leaves := range joinBytes(bytes) {
			own := sums.Offset(4*row + i*vectorBytes)
			VADDPS(own, leaves, leaves)
			VMOVUPS(leaves, own)
		}
	}
	VZEROUPPER()
	RET()
}

// lookUpPlane gets 0 from each part for which the index is negative.
func lookUpPlane(plane Mem, indexes [planeParts]reg.VecVirtual) (all reg.VecVirtual) {
	for part, index := range indexes {
		picked := YMM()
		VBROADCASTI128(plane.Offset(16*part), picked)
		VPSHUFB(index, picked, picked)
		if part > 0 {
			VPXOR(all, picked, picked)
		}
		all = picked
	}
	return all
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

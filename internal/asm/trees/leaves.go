package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const fewLeaves = 64

func addLeaves() {
	constants := GLOBL("planeConstants", RODATA|NOPTR)
	// Unpacking works within each half of a vector, so the rows first go to where it wants them.
	for i, word := range []uint32{0, 2, 4, 6, 1, 3, 5, 7} {
		DATA(4*i, U32(word))
	}

	TEXT("addLeaves", NOSPLIT, "func(sums *[128]float32, planes *[4][4][16]byte, found *[128]byte)")
	Pragma("noescape")
	sums := pointer("sums")
	planes := pointer("planes")
	found := pointer("found")
	order := YMM()
	VMOVDQU(constants, order)
	sixteen := allBytes(16)
	for row := 0; row < blockRows; row += vectorBytes {
		indexes := YMM()
		VPERMD(found.Offset(row), order, indexes)
		for i, leaves := range lookUp(planes, fewLeaves, indexes, sixteen) {
			own := sums.Offset(4*row + i*vectorBytes)
			VADDPS(own, leaves, leaves)
			VMOVUPS(leaves, own)
		}
	}
	VZEROUPPER()
	RET()
}

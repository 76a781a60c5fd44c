package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	maxSteps = 8
	// Predicates of VCMPPS. The first is false for NaN.
	atMost, unordered = 0x12, 0x03
)

// binValues searches for all rows a step at a time, so that the processor can overlap them.
func binValues() {
	constants := GLOBL("constants", RODATA|NOPTR)
	// Packing works within each half of a vector, and this puts the rows back in order.
	for i, from := range []uint32{0, 4, 1, 5, 2, 6, 3, 7} {
		DATA(4*i, U32(from))
	}

	TEXT("binValues", NOSPLIT, "func(values *[128]float32, thresholds *[4][16]byte, steps int, bins *[256]byte)")
	Pragma("noescape")
	values := pointer("values")
	thresholds := pointer("thresholds")
	bins := pointer("bins")
	steps := Load(Param("steps"), GP64())
	sixteen := allBytes(16)
	ranks := [blockRows / vectorBytes]reg.VecVirtual{zero(), zero(), zero(), zero()}
	for step := range maxSteps {
		CMPQ(steps, Imm(uint64(step)))
		JEQ(LabelRef("searched"))
		count := 1 << step
		for i, rank := range ranks {
			goesRight := compare(atMost, lookUp(thresholds, count, rank, sixteen), values.Offset(4*i*vectorBytes))
			VPADDB(rank, rank, rank)
			VPSUBB(goesRight, rank, rank)
		}
		thresholds = thresholds.Offset(max(1, count/16) * planesBytes)
	}

	Label("searched")
	order, sign := YMM(), allBytes(0x80)
	VMOVDQU(constants, order)
	for i, missingLeft := range ranks {
		zeros := []reg.VecVirtual{zero(), zero(), zero(), zero()}
		missingRight := compare(unordered, zeros, values.Offset(4*i*vectorBytes))
		VPOR(missingLeft, missingRight, missingRight)
		for half, rank := range []reg.VecVirtual{missingLeft, missingRight} {
			VPXOR(sign, rank, rank)
			VPERMD(rank, order, rank)
			VMOVDQU(rank, bins.Offset(half*blockRows+i*vectorBytes))
		}
	}
	VZEROUPPER()
	RET()
}

// compare gives a byte for each of 32 floats, which is -1 where it stands so to its value. It overwrites the floats.
func compare(predicate uint64, floats []reg.VecVirtual, values Mem) reg.VecVirtual {
	for i, vector := range floats {
		VCMPPS(Imm(predicate), values.Offset(i*vectorBytes), vector, vector)
	}
	VPACKSSDW(floats[1], floats[0], floats[0])
	VPACKSSDW(floats[3], floats[2], floats[2])
	VPACKSSWB(floats[2], floats[0], floats[0])
	return floats[0]
}

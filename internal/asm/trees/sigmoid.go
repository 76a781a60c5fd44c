package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func constant(value float32) reg.VecVirtual { return filled(math.Float32bits(value)) }

// sigmoids writes exp(-x) as 2^k * exp(-rest), with a rest so small that eight
// terms of its series are as good as a float32.
func sigmoids() {
	TEXT("sigmoids", NOSPLIT, "func(values *float32, vectors int)")
	Pragma("noescape")
	values := pointer("values")
	left := Load(Param("vectors"), GP64())
	// ln 2 comes in two parts, of which the first has so few bits that its multiples are exact.
	const ln2High = 355.0 / 512
	lowest := constant(-88)
	highest := constant(86)
	scale := constant(-math.Log2E)
	ln2 := []reg.VecVirtual{constant(ln2High), constant(math.Ln2 - ln2High)}
	terms := []reg.VecVirtual{constant(1)}
	for n, term := 1, 1.0; n < 8; n++ {
		term /= -float64(n)
		terms = append(terms, constant(float32(term)))
	}

	Label("vector")
	rest := YMM()
	k := YMM()
	sum := YMM()
	// In this order of operands, a NaN stays.
	VMAXPS(values, lowest, rest)
	VMINPS(rest, highest, rest)
	VMULPS(rest, scale, k)
	VROUNDPS(Imm(0), k, k)
	for _, part := range ln2 {
		VMULPS(k, part, sum)
		VADDPS(sum, rest, rest)
	}
	VMOVAPS(terms[7], sum)
	for n := 6; n >= 0; n-- {
		VMULPS(rest, sum, sum)
		VADDPS(terms[n], sum, sum)
	}
	VCVTPS2DQ(k, k)
	VPSLLD(Imm(23), k, k)
	VPADDD(k, sum, sum)
	VADDPS(terms[0], sum, sum)
	VDIVPS(sum, terms[0], sum)
	VMOVUPS(sum, values)
	ADDQ(Imm(vectorBytes), values.Base)
	DECQ(left)
	JNZ(LabelRef("vector"))
	VZEROUPPER()
	RET()
}

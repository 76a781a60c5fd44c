// This program writes the AVX kernel of package transpose.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!purego")
	TEXT("strip", NOSPLIT, "func(dst *float32, dstStride int, src *float32, srcStride, squares int)")
	Doc("strip turns squares of eight by eight, going down src and along dst.")
	Pragma("noescape")
	dst := Load(Param("dst"), GP64())
	upper := Mem{Base: Load(Param("src"), GP64())}
	lower := Mem{Base: GP64()}
	dstStride := inBytes("dstStride")
	srcStride := inBytes("srcStride")
	left := Load(Param("squares"), GP64())

	Label("square")
	LEAQ(upper.Idx(srcStride, 4), lower.Base)
	// Each vector gets four values of two rows, so that no shuffle has to cross its halves.
	var halves [2][4]reg.VecVirtual
	for row := range 4 {
		for half := range halves {
			v := YMM()
			VMOVUPS(upper.Offset(16*half), v.AsX())
			VINSERTF128(Imm(1), lower.Offset(16*half), v, v)
			halves[half][row] = v
		}
		ADDQ(srcStride, upper.Base)
		ADDQ(srcStride, lower.Base)
	}
	at := GP64()
	MOVQ(dst, at)
	for _, rows := range halves {
		for _, column := range interleave(interleave(rows)) {
			VMOVUPS(column, Mem{Base: at})
			ADDQ(dstStride, at)
		}
	}
	MOVQ(lower.Base, upper.Base)
	ADDQ(Imm(32), dst)
	DECQ(left)
	JNZ(LabelRef("square"))
	VZEROUPPER()
	RET()
	Generate()
}

func inBytes(floats string) reg.Register {
	r := Load(Param(floats), GP64())
	SHLQ(Imm(2), r)
	return r
}

// interleave, done twice, transposes the four by four floats in each half of the vectors.
func interleave(in [4]reg.VecVirtual) (out [4]reg.VecVirtual) {
	for i := range 2 {
		out[2*i] = YMM()
		out[2*i+1] = YMM()
		VUNPCKLPS(in[i+2], in[i], out[2*i])
		VUNPCKHPS(in[i+2], in[i], out[2*i+1])
	}
	return out
}

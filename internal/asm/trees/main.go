// This program writes the AVX2 kernels of package trees. vector.go there
// describes the data that they work on.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	blockRows   = 128
	vectorBytes = 32
	// Predicates of VCMPPS. The first is false for NaN.
	atLeast, unordered = 0x1d, 0x03
)

func main() {
	ConstraintExpr("!purego")
	binValues()
	findLeaves()
	Generate()
}

func pointer(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }

func broadcast(from Mem) reg.VecVirtual {
	v := YMM()
	VPBROADCASTD(from, v)
	return v
}

func zero() reg.VecVirtual {
	v := YMM()
	VPXOR(v, v, v)
	return v
}

// countIfAtLeast subtracts the comparison, which is -1 where it holds.
func countIfAtLeast(count, values, thresholds reg.VecVirtual) {
	VCMPPS(Imm(atLeast), thresholds, values, thresholds)
	VPSUBD(thresholds, count, count)
}

// binEight finds the group of eight bins, and then the bin within it. NaN gives -1.
func binEight(from, thresholds Mem) reg.VecVirtual {
	values, group, within := YMM(), zero(), zero()
	VMOVUPS(from, values)
	for g := range 7 {
		countIfAtLeast(group, values, broadcast(thresholds.Offset(7*vectorBytes+4*g)))
	}
	for i := range 7 {
		own := YMM()
		VPERMPS(thresholds.Offset(i*vectorBytes), group, own)
		countIfAtLeast(within, values, own)
	}
	VPSLLD(Imm(3), group, group)
	VPADDD(within, group, group)
	VCMPPS(Imm(unordered), values, values, values)
	VPOR(values, group, group)
	return group
}

func binValues() {
	constants := GLOBL("constants", RODATA|NOPTR)
	// Packing works within each half of a vector, and this puts the rows back in order.
	for i, from := range []uint32{0, 4, 1, 5, 2, 6, 3, 7, 0x7f7f7f7f} {
		DATA(4*i, U32(from))
	}

	TEXT("binValues", NOSPLIT, "func(values *[128]float32, thresholds *[8][8]float32, bins *[256]byte)")
	Pragma("noescape")
	values, thresholds, bins := pointer("values"), pointer("thresholds"), pointer("bins")
	order, lowBits, left := YMM(), broadcast(constants.Offset(vectorBytes)), GP64()
	VMOVDQU(constants, order)
	MOVQ(U32(blockRows/vectorBytes), left)

	Label("rows")
	var parts [4]reg.VecVirtual
	for i := range parts {
		parts[i] = binEight(values.Offset(i*vectorBytes), thresholds)
	}
	packed := parts[0]
	VPACKSSDW(parts[1], parts[0], packed)
	VPACKSSDW(parts[3], parts[2], parts[2])
	VPACKSSWB(parts[2], packed, packed)
	VPERMD(packed, order, packed)
	VMOVDQU(packed, bins)
	VPAND(lowBits, packed, packed)
	VMOVDQU(packed, bins.Offset(blockRows))
	ADDQ(U32(4*vectorBytes), values.Base)
	ADDQ(U32(vectorBytes), bins.Base)
	DECQ(left)
	JNZ(LabelRef("rows"))
	VZEROUPPER()
	RET()
}

func findLeaves() {
	TEXT("findLeaves", NOSPLIT, "func(splits [][4]uint32, bins []byte, leaves *[128]byte)")
	Pragma("noescape")
	split, left := Mem{Base: Load(Param("splits").Base(), GP64())}, Load(Param("splits").Len(), GP64())
	bins := Load(Param("bins").Base(), GP64())
	var leaves [blockRows / vectorBytes]reg.VecVirtual
	for i := range leaves {
		leaves[i] = zero()
	}
	TESTQ(left, left)
	JZ(LabelRef("done"))

	Label("split")
	start := GP64()
	MOVL(split, start.As32())
	ADDQ(bins, start)
	firstRight, from, to := broadcast(split.Offset(4)), broadcast(split.Offset(8)), broadcast(split.Offset(12))
	for i, leaf := range leaves {
		goesLeft, moves := YMM(), YMM()
		VPCMPGTB(Mem{Base: start, Disp: i * vectorBytes}, firstRight, goesLeft)
		VPCMPEQB(leaf, from, moves)
		VPANDN(moves, goesLeft, moves)
		VPBLENDVB(moves, to, leaf, leaf)
	}
	ADDQ(Imm(16), split.Base)
	DECQ(left)
	JNZ(LabelRef("split"))

	Label("done")
	out := pointer("leaves")
	for i, leaf := range leaves {
		VMOVDQU(leaf, out.Offset(i*vectorBytes))
	}
	VZEROUPPER()
	RET()
}

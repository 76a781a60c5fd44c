// This program writes the kernels of package trees. vector.go there
// describes the data that they work on.
package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	blockRows          = 128
	vectorBytes, lanes = 32, 8
	// Predicates of VCMPPS. The first is false for NaN.
	atLeast, unordered = 0x1d, 0x03
)

func main() {
	ConstraintExpr("!purego")
	binValues()
	findLeaves()
	findLeavesByLevel()
	binSets()
	addLeaves()
	findLeavesByLevelWide()
	binValuesWide()
	addLeavesWide()
	addDoublesWide()
	sigmoids()
	walkDeep()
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

// lookUp picks each node's threshold from the count that its level has.
func lookUp(thresholds Mem, count int, nodes reg.VecVirtual) reg.VecVirtual {
	picked := YMM()
	if count < lanes {
		// Within each half of a vector is quicker than across them.
		VBROADCASTF128(thresholds.Offset(count/4*vectorBytes/2), picked)
		VPERMILPS(nodes, picked, picked)
		return picked
	}
	if count == lanes {
		VPERMPS(thresholds, nodes, picked)
		return picked
	}
	half := count / 2
	lower := lookUp(thresholds, half, nodes)
	upper := lookUp(thresholds.Offset(4*half), half, nodes)
	// The bit that tells the halves apart moves to the sign, which a blend goes by.
	VPSLLD(Imm(uint64(bits.LeadingZeros32(uint32(half)))), nodes, picked)
	VBLENDVPS(picked, upper, lower, picked)
	return picked
}

// stopAfter ends a search that has had its steps, before a level of so many nodes.
func stopAfter(steps reg.Register, nodes int) {
	CMPQ(steps, Imm(uint64(bits.TrailingZeros(uint(nodes)))))
	JEQ(LabelRef("searched"))
}

// search bins 32 values, and gives -1 for NaN. The vectors take each step in
// turn, so that the processor can overlap them.
func search(from, thresholds, root Mem, steps reg.Register) (nodes [4]reg.VecVirtual) {
	var values [4]reg.VecVirtual
	for i := range nodes {
		values[i] = YMM()
		nodes[i] = broadcast(root)
		VMOVUPS(from.Offset(i*vectorBytes), values[i])
	}
	for count := 1; count < 64; count *= 2 {
		stopAfter(steps, count)
		for i, node := range nodes {
			right := lookUp(thresholds.Offset(count/lanes*vectorBytes), count, node)
			// A comparison is -1 where it holds.
			VCMPPS(Imm(atLeast), right, values[i], right)
			VPADDD(node, node, node)
			VPSUBD(right, node, node)
		}
	}
	Label("searched")
	for i, node := range nodes {
		VCMPPS(Imm(unordered), values[i], values[i], values[i])
		VPOR(values[i], node, node)
	}
	return nodes
}

func binValues() {
	constants := GLOBL("constants", RODATA|NOPTR)
	// Packing works within each half of a vector, and this puts the rows back in order.
	for i, from := range []uint32{0, 4, 1, 5, 2, 6, 3, 7, 0x7f7f7f7f, 1} {
		DATA(4*i, U32(from))
	}

	TEXT("binValues", NOSPLIT, "func(values *[128]float32, thresholds *[64]float32, steps int, bins *[256]byte)")
	Pragma("noescape")
	values := pointer("values")
	thresholds := pointer("thresholds")
	bins := pointer("bins")
	steps := Load(Param("steps"), GP64())
	order := YMM()
	lowBits := broadcast(constants.Offset(vectorBytes))
	left := GP64()
	VMOVDQU(constants, order)
	MOVQ(U32(blockRows/vectorBytes), left)

	Label("rows")
	parts := search(values, thresholds, constants.Offset(vectorBytes+4), steps)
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
	split := Mem{Base: Load(Param("splits").Base(), GP64())}
	left := Load(Param("splits").Len(), GP64())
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
	firstRight := broadcast(split.Offset(4))
	from := broadcast(split.Offset(8))
	to := broadcast(split.Offset(12))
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

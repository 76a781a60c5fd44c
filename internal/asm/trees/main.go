// This program writes the kernels of package trees. vector.go there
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
)

func main() {
	ConstraintExpr("!purego")
	binValues()
	findLeaves()
	findLeavesByLevel()
	binSets()
	addLeaves()
	findLeavesByLevelWide()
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

// filled has the word in all its places.
func filled(word uint32) reg.VecVirtual {
	r, v := GP32(), YMM()
	MOVL(U32(word), r)
	VMOVD(r, v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

func allBytes(value byte) reg.VecVirtual { return filled(uint32(value) * 0x01010101) }

func zero() reg.VecVirtual {
	v := YMM()
	VPXOR(v, v, v)
	return v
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

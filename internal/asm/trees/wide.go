package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// With AVX-512 a table of 64 floats fits in four registers. Finding the leaves
// gains nothing from it, as each split would wait for a mask from the one before.
const wideLanes = 16

func loadTable(from Mem) (table [4]reg.VecVirtual) {
	for i := range table {
		table[i] = ZMM()
		VMOVUPS(from.Offset(4*wideLanes*i), table[i])
	}
	return table
}

func repeated(value uint32) reg.VecVirtual {
	r, v := GP32(), ZMM()
	MOVL(U32(value), r)
	VPBROADCASTD(r, v)
	return v
}

// pickOf32 goes by the last five bits of each index.
func pickOf32(table []reg.VecVirtual, indexes reg.VecVirtual) reg.VecVirtual {
	picked := ZMM()
	VMOVDQA32(indexes, picked)
	VPERMI2PS(table[1], table[0], picked)
	return picked
}

func binValuesWide() {
	TEXT("binValuesWide", NOSPLIT, "func(values *[128]float32, thresholds *[64]float32, bins *[256]byte)")
	Pragma("noescape")
	from := pointer("values")
	table := loadTable(pointer("thresholds"))
	bins := pointer("bins")
	one := repeated(1)
	missingLeft := repeated(0xff)
	missingRight := repeated(0x7f)
	var values, nodes [blockRows / wideLanes]reg.VecVirtual
	for i := range nodes {
		values[i] = ZMM()
		nodes[i] = ZMM()
		VMOVUPS(from.Offset(4*wideLanes*i), values[i])
		VMOVDQA32(one, nodes[i])
	}
	for count := 1; count < 64; count *= 2 {
		for i, node := range nodes {
			right := K()
			VCMPPS(Imm(atLeast), pickOf32(table[count/32*2:], node), values[i], right)
			VPADDD(node, node, node)
			VPADDD(one, node, right, node)
		}
	}
	for i, node := range nodes {
		missing := K()
		VCMPPS(Imm(unordered), values[i], values[i], missing)
		for half, bin := range []reg.VecVirtual{missingLeft, missingRight} {
			VMOVDQA32(bin, missing, node)
			VPMOVDB(node, bins.Offset(half*blockRows+i*wideLanes))
		}
	}
	VZEROUPPER()
	RET()
}

func addLeavesWide() {
	TEXT("addLeavesWide", NOSPLIT, "func(sums *[128]float32, leaves *[64]float32, found *[128]byte)")
	Pragma("noescape")
	sums := pointer("sums")
	table := loadTable(pointer("leaves"))
	found := pointer("found")
	half := repeated(32)
	for row := 0; row < blockRows; row += wideLanes {
		indexes, inUpper := ZMM(), K()
		VPMOVZXBD(found.Offset(row), indexes)
		VPTESTMD(half, indexes, inUpper)
		leaves := pickOf32(table[:2], indexes)
		VMOVAPS(pickOf32(table[2:], indexes), inUpper, leaves)
		VADDPS(sums.Offset(4*row), leaves, leaves)
		VMOVUPS(leaves, sums.Offset(4*row))
	}
	VZEROUPPER()
	RET()
}

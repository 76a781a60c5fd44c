package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// With AVX-512 a table of 64 floats fits in four registers. findLeaves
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

func addDoublesWide() {
	const doubles = wideLanes / 2
	TEXT("addDoublesWide", NOSPLIT, "func(sums *[128]float64, leaves *[64]float64, found *[128]byte)")
	Pragma("noescape")
	sums := pointer("sums")
	leaves := pointer("leaves")
	lower, upper := loadTable(leaves), loadTable(leaves.Offset(8*32))
	found := pointer("found")
	quarter, half := repeated(16), repeated(32)
	for row := 0; row < blockRows; row += doubles {
		indexes, inOddQuarter, inUpper := ZMM(), K(), K()
		VPMOVZXBQ(found.Offset(row), indexes)
		VPTESTMQ(quarter, indexes, inOddQuarter)
		VPTESTMQ(half, indexes, inUpper)
		var halves [2]reg.VecVirtual
		for i, table := range [][4]reg.VecVirtual{lower, upper} {
			halves[i] = pickOf16Doubles(table[:2], indexes)
			VMOVAPD(pickOf16Doubles(table[2:], indexes), inOddQuarter, halves[i])
		}
		VMOVAPD(halves[1], inUpper, halves[0])
		VADDPD(sums.Offset(8*row), halves[0], halves[0])
		VMOVUPD(halves[0], sums.Offset(8*row))
	}
	VZEROUPPER()
	RET()
}

func pickOf16Doubles(table []reg.VecVirtual, indexes reg.VecVirtual) reg.VecVirtual {
	picked := ZMM()
	VMOVDQA64(indexes, picked)
	VPERMI2PD(table[1], table[0], picked)
	return picked
}

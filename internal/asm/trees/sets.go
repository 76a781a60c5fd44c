package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// binSets writes a split's bins after each of its pages, which spares a branch that
// would be guessed wrong. The last page's stay.
func binSets() {
	TEXT("binSets", NOSPLIT, "func(pages [][8]uint32, bins []byte)")
	Pragma("noescape")
	page := Mem{Base: Load(Param("pages").Base(), GP64())}
	left := Load(Param("pages").Len(), GP64())
	bins := Load(Param("bins").Base(), GP64())
	none := zero()
	var found [blockRows / vectorBytes]reg.VecVirtual
	for i := range found {
		found[i] = zero()
	}
	inBlock := func(word int) Mem {
		start := GP64()
		MOVL(page.Offset(4*word), start.As32())
		ADDQ(bins, start)
		return Mem{Base: start}
	}

	Label("page")
	places, bits, out := inBlock(0), inBlock(1), inBlock(2)
	adds := broadcast(page.Offset(12))
	set := YMM()
	VBROADCASTI128(page.Offset(16), set)
	for i, bytes := range found {
		picked := YMM()
		VPSHUFB(places.Offset(i*vectorBytes), set, picked)
		VPAND(adds, bytes, bytes)
		VPOR(picked, bytes, bytes)
		VPAND(bits.Offset(i*vectorBytes), bytes, picked)
		VPCMPEQB(none, picked, picked)
		VMOVDQU(picked, out.Offset(i*vectorBytes))
	}
	ADDQ(Imm(32), page.Base)
	DECQ(left)
	JNZ(LabelRef("page"))
	VZEROUPPER()
	RET()
}

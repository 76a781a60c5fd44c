package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const maxLevels = 6

func findLeavesByLevel() {
	TEXT("findLeavesByLevel", NOSPLIT,
		"func(starts *[64]uint32, firstRight *[64]byte, levels int, bins []byte, leaves *[128]byte)")
	Pragma("noescape")
	starts := pointer("starts")
	firstRight := pointer("firstRight")
	levels := Load(Param("levels"), GP64())
	bins := Load(Param("bins").Base(), GP64())
	out := pointer("leaves")
	left := GP64()
	MOVQ(U32(blockRows/vectorBytes), left)

	Label("rows")
	places := zero()
	var wentLeft []reg.VecVirtual
	for level := range maxLevels {
		CMPQ(levels, Imm(uint64(level)))
		JEQ(LabelRef("found"))
		first := 1 << level
		own := pickBins(starts.Offset(4*first), bins, wentLeft)
		goesLeft := pickBytes(firstRight.Offset(first), places, wentLeft)
		VPCMPGTB(own, goesLeft, goesLeft)
		VPADDB(places, places, places)
		VPSUBB(goesLeft, places, places)
		wentLeft = append(wentLeft, goesLeft)
	}

	Label("found")
	VMOVDQU(places, out)
	ADDQ(U32(vectorBytes), bins)
	ADDQ(U32(vectorBytes), out.Base)
	DECQ(left)
	JNZ(LabelRef("rows"))
	VZEROUPPER()
	RET()
}

// pickBins gives each row the bin of the split that its turns have led to. The latest turn
// decides last, so that the rest need not wait for it.
func pickBins(starts Mem, bins reg.Register, wentLeft []reg.VecVirtual) reg.VecVirtual {
	row := func(place int) Mem {
		start := GP64()
		MOVL(starts.Offset(4*place), start.As32())
		return Mem{Base: bins, Index: start, Scale: 1}
	}
	var pick func(turns, place int) reg.VecVirtual
	pick = func(turns, place int) reg.VecVirtual {
		if turns == 0 {
			picked := YMM()
			VMOVDQU(row(place), picked)
			return picked
		}
		picked := pick(turns-1, place)
		leftPlace := place + 1<<(len(wentLeft)-turns)
		if turns == 1 {
			VPBLENDVB(wentLeft[0], row(leftPlace), picked, picked)
		} else {
			VPBLENDVB(wentLeft[turns-1], pick(turns-1, leftPlace), picked, picked)
		}
		return picked
	}
	return pick(len(wentLeft), 0)
}

// pickBytes looks each row's place up in a level's table.
func pickBytes(table Mem, places reg.VecVirtual, wentLeft []reg.VecVirtual) reg.VecVirtual {
	ofSixteen := func(from Mem) reg.VecVirtual {
		picked := YMM()
		VBROADCASTI128(from, picked)
		VPSHUFB(places, picked, picked)
		return picked
	}
	picked := ofSixteen(table)
	if 1<<len(wentLeft) > 16 {
		VPBLENDVB(wentLeft[0], ofSixteen(table.Offset(16)), picked, picked)
	}
	return picked
}

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// halves are a byte for each row of a block.
type halves [2]reg.VecVirtual

const wideBytes = 64

// blendWide takes the other's bytes where the mask is set. Mask registers would be too few for both halves.
func blendWide(mask reg.VecVirtual, other Op, into reg.VecVirtual) {
	const ifSecondThenThird = 0xB8
	VPTERNLOGD(Imm(ifSecondThenThird), other, mask, into)
}

// findLeavesByLevelWide is findLeavesByLevel for all rows at once.
func findLeavesByLevelWide() {
	TEXT("findLeavesByLevelWide", NOSPLIT,
		"func(starts *[64]uint32, firstRight *[64]byte, levels int, bins []byte, leaves *[128]byte)")
	Pragma("noescape")
	starts := pointer("starts")
	firstRight := pointer("firstRight")
	levels := Load(Param("levels"), GP64())
	bins := Load(Param("bins").Base(), GP64())
	out := pointer("leaves")
	places := halves{repeated(0), repeated(0)}
	var wentLeft []halves
	for level := range maxLevels {
		CMPQ(levels, Imm(uint64(level)))
		JEQ(LabelRef("found"))
		first := 1 << level
		own := pickBinsWide(starts.Offset(4*first), bins, wentLeft)
		goesLeft := pickBytesWide(firstRight.Offset(first), places, wentLeft)
		for half, place := range places {
			isLeft := K()
			VPCMPGTB(own[half], goesLeft[half], isLeft)
			VPMOVM2B(isLeft, goesLeft[half])
			VPADDB(place, place, place)
			VPSUBB(goesLeft[half], place, place)
		}
		wentLeft = append(wentLeft, goesLeft)
	}
	Label("found")
	for half, place := range places {
		VMOVDQU64(place, out.Offset(half*wideBytes))
	}
	VZEROUPPER()
	RET()
}

func pickBinsWide(starts Mem, bins reg.Register, wentLeft []halves) halves {
	rowAt := func(place int) [2]Op {
		start := GP64()
		MOVL(starts.Offset(4*place), start.As32())
		row := Mem{Base: bins, Index: start, Scale: 1}
		return [2]Op{row, row.Offset(wideBytes)}
	}
	var pick func(turns, place int) halves
	pick = func(turns, place int) halves {
		if turns == 0 {
			picked, row := halves{ZMM(), ZMM()}, rowAt(place)
			VMOVDQU64(row[0], picked[0])
			VMOVDQU64(row[1], picked[1])
			return picked
		}
		picked := pick(turns-1, place)
		var left [2]Op
		if leftPlace := place + 1<<(len(wentLeft)-turns); turns == 1 {
			left = rowAt(leftPlace)
		} else {
			below := pick(turns-1, leftPlace)
			left = [2]Op{below[0], below[1]}
		}
		for half := range picked {
			blendWide(wentLeft[turns-1][half], left[half], picked[half])
		}
		return picked
	}
	return pick(len(wentLeft), 0)
}

func pickBytesWide(table Mem, places halves, wentLeft []halves) halves {
	ofSixteen := func(from Mem) halves {
		sixteen, picked := ZMM(), halves{ZMM(), ZMM()}
		VBROADCASTI32X4(from, sixteen)
		VPSHUFB(places[0], sixteen, picked[0])
		VPSHUFB(places[1], sixteen, picked[1])
		return picked
	}
	picked := ofSixteen(table)
	if 1<<len(wentLeft) > 16 {
		for half, upper := range ofSixteen(table.Offset(16)) {
			blendWide(wentLeft[0][half], upper, picked[half])
		}
	}
	return picked
}

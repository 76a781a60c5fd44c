package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are as in package number.
const (
	other, integer, fractional = 0, 1, 2
	maxDigits                  = 19
)

// exactDigits always make a float with no rounding.
const exactDigits = 15

// The tables lie side by side, to need only one register.
const (
	// lastBytes, from offset n on, is a mask of the last n bytes of a vector.
	lastBytes = 0
	// floatPowers has those of ten, and then their negatives.
	floatPowers   = lastBytes + 2*vectorBytes
	integerPowers = floatPowers + 2*8*(exactDigits+1)
	// halves are the weights of the first and the second eight of sixteen digits.
	halves = integerPowers + 8*(maxDigits+1)
)

func declareTables() Mem {
	tables := GLOBL("tables", RODATA|NOPTR)
	for at := 0; at < 2*vectorBytes; at += 8 {
		DATA(lastBytes+at, U64(uint64(at/vectorBytes)*math.MaxUint64))
	}
	for half, sign := range []float64{1, -1} {
		for i := range exactDigits + 1 {
			DATA(floatPowers+8*(half*(exactDigits+1)+i), U64(math.Float64bits(sign*math.Pow10(i))))
		}
	}
	for i := range maxDigits + 1 {
		DATA(integerPowers+8*i, U64(uint64(math.Pow10(i))))
	}
	DATA(halves, U64(math.Float64bits(1e8)))
	DATA(halves+8, U64(math.Float64bits(1)))
	return tables
}

// spanKernel has what stays the same from one number to the next.
type spanKernel struct {
	tables                                     Mem
	zeros, nines, tens, hundreds, tenThousands reg.VecVirtual
}

func parseSpans() {
	tables := declareTables()
	TEXT("parseSpans", NOSPLIT,
		"func(text, head *byte, size int, starts, ends *uint32, count int, values *float64, kinds *byte)")
	Doc("parseSpans loads the 33 bytes up to each end. For an end in the first 32, those are of head.")
	Pragma("noescape")
	k := spanKernel{
		tables: Mem{Base: GP64()},
		zeros:  filled(0x30303030), nines: filled(0x09090909),
		tens: filled(0x010A010A), hundreds: filled(1<<16 | 100), tenThousands: filled(1<<16 | 10000),
	}
	LEAQ(tables, k.tables.Base)
	kinds := pointer("kinds")
	i := GP64()
	XORQ(i, i)

	Label("span")
	kind := kinds.Idx(i, 1)
	MOVB(Imm(other), kind)
	end, length := locate(i)
	minus := cutMinus(end, length)
	digits, fraction := k.loadDigits(end, length)
	values := pointer("values")
	TESTQ(values.Base, values.Base)
	JZ(LabelRef("plain"))
	k.join(digits)
	value := XMM()
	CMPQ(length, Imm(exactDigits))
	JA(LabelRef("long"))
	k.divideShort(digits, fraction, minus, value)
	JMP(LabelRef("divided"))
	Label("long")
	k.divideLong(asInteger(digits), fraction, minus, value)
	Label("divided")
	VMOVSD(value, values.Idx(i, 8))
	Label("plain")
	TESTQ(fraction, fraction)
	SETNE(fraction.As8())
	ADDB(Imm(integer), fraction.As8())
	MOVB(fraction.As8(), kind)

	Label("next")
	INCQ(i)
	CMPQ(i, Load(Param("count"), GP64()))
	JLT(LabelRef("span"))
	VZEROUPPER()
	RET()
}

// locate gives the address after span i. It gives up on one that is empty, fills a vector or lies outside the text.
func locate(i reg.Register) (end Mem, length reg.GPVirtual) {
	offset, length, beyondFirst := GP64(), GP64(), GP64()
	MOVL(pointer("ends").Idx(i, 4), offset.As32())
	CMPQ(offset, Load(Param("size"), GP64()))
	JA(LabelRef("next"))
	MOVQ(offset, length)
	SUBL(pointer("starts").Idx(i, 4), length.As32())
	LEAQ(Mem{Base: length, Disp: -1}, beyondFirst)
	CMPQ(beyondFirst, Imm(vectorBytes-1))
	JAE(LabelRef("next"))
	end = pointer("text")
	head := pointer("head")
	CMPQ(offset, Imm(vectorBytes))
	CMOVQLS(head.Base, end.Base)
	ADDQ(offset, end.Base)
	return end, length
}

func startOf(end Mem, length reg.Register) Mem {
	start := GP64()
	MOVQ(end.Base, start)
	SUBQ(length, start)
	return Mem{Base: start}
}

// cutMinus gives 1 if there was one.
func cutMinus(end Mem, length reg.Register) reg.GPVirtual {
	minus, start := GP64(), startOf(end, length)
	XORL(minus.As32(), minus.As32())
	CMPB(start, Imm('-'))
	SETEQ(minus.As8())
	SUBQ(minus, length)
	return minus
}

// loadDigits puts their values, without the point, at the end of a vector of zeros. The length then counts them.
func (k spanKernel) loadDigits(end Mem, length reg.GPVirtual) (digits reg.VecVirtual, fraction reg.GPVirtual) {
	digits, earlier, mask := YMM(), YMM(), YMM()
	VMOVDQU(end.Offset(-vectorBytes), digits)
	VPSUBB(k.zeros, digits, digits)
	fraction = measure(end, length, k.findOthers(digits, length))

	// The digits before a point come from one byte earlier.
	TESTQ(fraction, fraction)
	JZ(LabelRef("joined"))
	VMOVDQU(end.Offset(-vectorBytes-1), earlier)
	VPSUBB(k.zeros, earlier, earlier)
	VMOVDQU(k.tables.Offset(lastBytes).Idx(fraction, 1), mask)
	VPBLENDVB(mask, digits, earlier, digits)
	DECQ(length)
	Label("joined")
	VPAND(k.tables.Offset(lastBytes).Idx(length, 1), digits, digits)
	return digits, fraction
}

// findOthers sets a bit for each character of the number that is no digit, and the one after its last.
func (k spanKernel) findOthers(digits reg.VecVirtual, length reg.GPVirtual) reg.GPVirtual {
	areDigits, others, before := YMM(), GP64(), GP64()
	VPMINUB(k.nines, digits, areDigits)
	VPCMPEQB(digits, areDigits, areDigits)
	VPMOVMSKB(areDigits, others.As32())
	NOTQ(others)
	MOVL(U32(vectorBytes), before.As32())
	SUBQ(length, before)
	SHRXQ(before, others, others)
	return others
}

// measure gives up unless there are whole digits with no zero in front, and perhaps a point and a fraction.
func measure(end Mem, length, others reg.GPVirtual) (fraction reg.GPVirtual) {
	whole, padding := GP64(), GP64()
	TZCNTQ(others, whole)
	JEQ(LabelRef("next"))
	start := startOf(end, length)
	// This is 0 for a first digit of 0, and is then below the count of those after it, if there are any.
	MOVBQZX(start, padding)
	SUBQ(Imm('0'), padding)
	SHLQ(Imm(8), padding)
	INCQ(padding)
	CMPQ(padding, whole)
	JB(LabelRef("next"))

	fraction = GP64()
	MOVQ(length, fraction)
	SUBQ(whole, fraction)
	JEQ(LabelRef("measured"))
	CMPB(start.Idx(whole, 1), Imm('.'))
	JNE(LabelRef("next"))
	DECQ(fraction)
	JEQ(LabelRef("next"))
	CMPQ(fraction, Imm(maxDigits))
	JA(LabelRef("next"))
	BLSRQ(others, others)
	BZHIQ(length, others, others)
	JNE(LabelRef("next"))
	Label("measured")
	return fraction
}

// join leaves two numbers of eight digits in each half, by joining neighbours into pairs, fours and eights.
func (k spanKernel) join(digits reg.VecVirtual) {
	VPMADDUBSW(k.tens, digits, digits)
	VPMADDWD(k.hundreds, digits, digits)
	VPACKUSDW(digits, digits, digits)
	VPMADDWD(k.tenThousands, digits, digits)
}

// divideShort rounds once, and so as strconv does.
func (k spanKernel) divideShort(digits reg.VecVirtual, fraction, minus reg.GPVirtual, value reg.VecVirtual) {
	second := XMM()
	VEXTRACTI128(Imm(1), digits, value)
	VCVTDQ2PD(value, value)
	VMULPD(k.tables.Offset(halves), value, value)
	VUNPCKHPD(value, value, second)
	VADDSD(second, value, value)
	SHLQ(Imm(4), minus)
	ADDQ(fraction, minus)
	VDIVSD(k.tables.Offset(floatPowers).Idx(minus, 8), value, value)
}

// asInteger gives up on more than maxDigits, and on 0.
func asInteger(digits reg.VecVirtual) reg.GPVirtual {
	all, last, eight := GP64(), GP64(), GP64()
	VMOVQ(digits.AsX(), all)
	RORQ(Imm(32), all)
	// Of the first sixteen digits, only three may be more than 0.
	CMPQ(all, U32(1000))
	JAE(LabelRef("next"))
	VEXTRACTI128(Imm(1), digits, digits.AsX())
	VMOVQ(digits.AsX(), last)
	MOVL(last.As32(), eight.As32())
	SHRQ(Imm(32), last)
	for _, following := range []reg.Register{eight, last} {
		IMUL3Q(U32(1e8), all, all)
		ADDQ(following, all)
	}
	JZ(LabelRef("next"))
	return all
}

// divideLong is package number's divide, for digits that a float may not hold.
func (k spanKernel) divideLong(digits, fraction, minus reg.GPVirtual, value reg.VecVirtual) {
	power := GP64()
	MOVQ(k.tables.Offset(integerPowers).Idx(fraction, 8), power)
	exponent := toTheTop(power)
	SUBQ(toTheTop(digits), exponent)
	RORXQ(Imm(2), digits, reg.RAX)
	SHRQ(Imm(2), digits)
	MOVQ(digits, reg.RDX)
	XORQ(digits, reg.RAX)
	DIVQ(power)
	TESTQ(reg.RDX, reg.RDX)
	SETNE(reg.DL)
	ORB(reg.DL, reg.AL)
	VPXOR(value, value, value)
	VCVTSI2SDQ(reg.RAX, value, value)
	VMOVQ(value, digits)
	SUBQ(Imm(62), exponent)
	SHLQ(Imm(52), exponent)
	ADDQ(exponent, digits)
	SHLQ(Imm(63), minus)
	ORQ(minus, digits)
	VMOVQ(digits, value)
}

// toTheTop shifts out the zeros in front, and gives their count.
func toTheTop(number reg.GPVirtual) reg.GPVirtual {
	shift := GP64()
	BSRQ(number, shift)
	XORQ(Imm(63), shift)
	SHLXQ(shift, number, number)
	return shift
}

// This program writes the kernel of package number.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vectorBytes = 16

func main() {
	ConstraintExpr("!purego")
	TEXT("scanShort", NOSPLIT, "func(text *byte, limit int, shuffles *[16][16][16]int8) "+
		"(valueBits uint64, length, whole, fraction int)")
	Doc("scanShort is scanAny for a number that ends within shortWindow. It gives length 0 for any other.")
	Pragma("noescape")
	text := Mem{Base: Load(Param("text"), GP64())}
	limit := Load(Param("limit"), GP64())
	minus := GP64()
	XORQ(minus, minus)
	CMPB(text, Imm('-'))
	SETEQ(minus.As8())
	ADDQ(minus, text.Base)
	SUBQ(minus, limit)
	JLE(LabelRef("other"))

	digits := XMM()
	VMOVDQU(text, digits)
	VPSUBB(filled("zeros", 0x30303030), digits, digits)
	whole, fraction, length := measure(text, findOthers(digits, limit))
	value := divide(join(digits, whole, fraction), fraction)
	ADDQ(minus, length)
	SHLQ(Imm(63), minus)
	ORQ(minus, value)
	Store(value, Return("valueBits"))
	Store(length, Return("length"))
	Store(whole, Return("whole"))
	Store(fraction, Return("fraction"))
	RET()

	Label("other")
	XORQ(minus, minus)
	Store(minus, Return("length"))
	RET()
	Generate()
}

func filled(name string, word uint32) Mem {
	vector := GLOBL(name, RODATA|NOPTR)
	for at := 0; at < vectorBytes; at += 4 {
		DATA(at, U32(word))
	}
	return vector
}

// findOthers sets a bit for each character that is no digit, or lies past the limit or the vector.
func findOthers(digits reg.VecVirtual, limit reg.Register) reg.GPVirtual {
	areDigits, others, end := XMM(), GP64(), GP64()
	VPMINUB(filled("nines", 0x09090909), digits, areDigits)
	VPCMPEQB(digits, areDigits, areDigits)
	VPMOVMSKB(areDigits, others.As32())
	MOVQ(U32(vectorBytes), end)
	CMPQ(limit, end)
	CMOVQLT(limit, end)
	BZHIQ(end, others, others)
	NOTQ(others)
	return others
}

// measure gives up on a number with no whole digit, or one that may go on past the vector.
func measure(text Mem, others reg.GPVirtual) (whole, fraction, length reg.GPVirtual) {
	whole, fraction, length = GP64(), GP64(), GP64()
	TZCNTQ(others, whole)
	JEQ(LabelRef("other"))
	CMPQ(whole, Imm(vectorBytes-1))
	JAE(LabelRef("other"))
	XORQ(fraction, fraction)
	MOVQ(whole, length)
	CMPB(text.Idx(whole, 1), Imm('.'))
	JNE(LabelRef("measured"))

	start := GP64()
	LEAQ(Mem{Base: whole, Disp: 1}, start)
	SHRXQ(start, others, others)
	TZCNTQ(others, fraction)
	JEQ(LabelRef("measured"))
	LEAQ(Mem{Base: start}.Idx(fraction, 1), length)
	CMPQ(length, Imm(vectorBytes))
	JAE(LabelRef("other"))
	Label("measured")
	return whole, fraction, length
}

// join makes an integer of the digits, by joining neighbours into pairs, fours and eights.
func join(digits reg.VecVirtual, whole, fraction reg.GPVirtual) reg.GPVirtual {
	at := GP64()
	MOVQ(whole, at)
	SHLQ(Imm(4), at)
	ADDQ(fraction, at)
	SHLQ(Imm(4), at)
	VPSHUFB(Mem{Base: Load(Param("shuffles"), GP64())}.Idx(at, 1), digits, digits)
	VPMADDUBSW(filled("tens", 0x010A010A), digits, digits)
	VPMADDWD(filled("hundreds", 1<<16|100), digits, digits)
	VPACKUSDW(digits, digits, digits)
	VPMADDWD(filled("tenThousands", 1<<16|10000), digits, digits)
	high, low := GP64(), GP64()
	VMOVD(digits, high.As32())
	VPEXTRD(Imm(1), digits, low.As32())
	IMUL3Q(U32(1e8), high, high)
	ADDQ(low, high)
	return high
}

// divide gives a float's bits. Fourteen digits need no rounding, so the quotient is rounded as by strconv.
func divide(integer, fraction reg.GPVirtual) reg.GPVirtual {
	powers := GLOBL("powers", RODATA|NOPTR)
	for i := range vectorBytes {
		DATA(8*i, U64(math.Float64bits(math.Pow10(i))))
	}
	table, value := GP64(), XMM()
	LEAQ(powers, table)
	VPXOR(value, value, value)
	VCVTSI2SDQ(integer, value, value)
	VDIVSD(Mem{Base: table}.Idx(fraction, 8), value, value)
	VMOVQ(value, integer)
	return integer
}

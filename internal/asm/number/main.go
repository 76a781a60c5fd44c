// This program writes the kernels of package number.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vectorBytes = 32

func main() {
	ConstraintExpr("!purego")
	parseSpans()
	findPlaces()
	countNaN("countNaN32", VCMPPS, VMOVMSKPS)
	countNaN("countNaN64", VCMPPD, VMOVMSKPD)
	copyMarked()
	Generate()
}

func pointer(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }

// filled has the word in all its places.
func filled(word uint32) reg.VecVirtual {
	scalar, vector := GP32(), YMM()
	MOVL(U32(word), scalar)
	VMOVD(scalar, vector.AsX())
	VPBROADCASTD(vector.AsX(), vector)
	return vector
}

func findPlaces() {
	TEXT("findPlaces", NOSPLIT, "func(text *byte, from, to int, mark byte, places *uint32) (count int)")
	Doc("findPlaces takes whole vectors. It may write four more places than it counts.")
	Pragma("noescape")
	text := pointer("text")
	at := Load(Param("from"), GP64()).(reg.GPVirtual)
	to := Load(Param("to"), GP64())
	places := pointer("places")
	mark := Load(Param("mark"), GP32())
	marks := YMM()
	VMOVD(mark, marks.AsX())
	VPBROADCASTB(marks.AsX(), marks)
	count := GP64()
	XORQ(count, count)

	Label("vector")
	areMarks, found, next, more := YMM(), GP64(), GP64(), GP64()
	VPCMPEQB(text.Idx(at, 1), marks, areMarks)
	VPMOVMSKB(areMarks, found.As32())
	LEAQ(places.Idx(count, 4), next)
	POPCNTQ(found, more)
	ADDQ(more, count)
	// Writing four, whether they are there or not, spares a branch that would often be guessed wrong.
	Label("four")
	for i := range 4 {
		place := GP32()
		TZCNTL(found.As32(), place)
		ADDL(at.As32(), place)
		MOVL(place, Mem{Base: next, Disp: 4 * i})
		BLSRQ(found, found)
	}
	LEAQ(Mem{Base: next, Disp: 16}, next)
	JNZ(LabelRef("four"))
	ADDQ(Imm(vectorBytes), at)
	CMPQ(at, to)
	JLT(LabelRef("vector"))

	Store(count, Return("count"))
	VZEROUPPER()
	RET()
}

func countNaN(name string, compare func(...Op), signs func(from, to Op)) {
	const unordered = 3
	TEXT(name, NOSPLIT, "func(floats *byte, vectors int) (count int)")
	Pragma("noescape")
	floats := pointer("floats")
	left := Load(Param("vectors"), GP64())
	count, found, values := GP64(), GP64(), YMM()
	XORQ(count, count)

	Label("vector")
	VMOVUPS(floats, values)
	compare(Imm(unordered), values, values, values)
	signs(values, found.As32())
	POPCNTQ(found, found)
	ADDQ(found, count)
	ADDQ(Imm(vectorBytes), floats.Base)
	DECQ(left)
	JNZ(LabelRef("vector"))

	Store(count, Return("count"))
	VZEROUPPER()
	RET()
}

func copyMarked() {
	const quietNaN = 0x7FC00000
	places := GLOBL("bitOfEachLane", RODATA|NOPTR)
	for lane := range 8 {
		DATA(4*lane, U32(1<<lane))
	}

	TEXT("copyMarked", NOSPLIT, "func(to *float32, from, marks *byte, vectors int)")
	Doc("copyMarked writes NaN for each float whose bit is not set.")
	Pragma("noescape")
	to, from, marks := pointer("to"), pointer("from"), pointer("marks")
	left := Load(Param("vectors"), GP64())
	null, bits, values := filled(quietNaN), YMM(), YMM()
	VMOVDQU(places, bits)

	Label("vector")
	VPBROADCASTB(marks, values)
	VPAND(bits, values, values)
	VPCMPEQD(bits, values, values)
	VBLENDVPS(values, from, null, values)
	VMOVUPS(values, to)
	ADDQ(Imm(vectorBytes), from.Base)
	ADDQ(Imm(vectorBytes), to.Base)
	INCQ(marks.Base)
	DECQ(left)
	JNZ(LabelRef("vector"))
	VZEROUPPER()
	RET()
}

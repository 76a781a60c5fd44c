//go:build !purego

#include "textflag.h"
#include "go_asm.h"

#define FILL(name, word) \
	DATA name<>+0(SB)/8, $word; \
	DATA name<>+8(SB)/8, $word; \
	GLOBL name<>(SB), RODATA|NOPTR, $16

FILL(zeros, 0x3030303030303030)
FILL(nines, 0x0909090909090909)
FILL(tens, 0x010A010A010A010A)
FILL(hundreds, 0x0001006400010064)
FILL(myriads, 0x0001271000012710)

// func scanShort(text *byte, limit int, d *Decimal)
TEXT ·scanShort(SB), NOSPLIT, $0-48
	MOVQ text+0(FP), SI
	MOVQ limit+8(FP), CX

	// R8 is 1 for a minus. SI and CX are then those of what follows it.
	XORL  R8, R8
	CMPB  (SI), $'-'
	SETEQ R8
	ADDQ  R8, SI
	SUBQ  R8, CX
	JLE   other

	// X0 has the digits' values, and AX a bit for each digit within the limit.
	VMOVDQU   (SI), X0
	VPSUBB    zeros<>(SB), X0, X0
	VPMINUB   nines<>(SB), X0, X1
	VPCMPEQB  X0, X1, X1
	VPMOVMSKB X1, AX
	MOVL      $16, DX
	CMPQ      CX, DX
	CMOVQGT   DX, CX
	BZHIL     CX, AX, AX
	NOTL      AX

	// BX counts the whole digits.
	TZCNTL AX, BX
	LEAL   -1(BX), DX
	CMPL   DX, $14
	JAE    other

	// DX counts the fraction's digits, and R9 all characters.
	XORL    DX, DX
	MOVL    BX, R9
	CMPB    (SI)(BX*1), $'.'
	JNE     join
	LEAL    1(BX), CX
	SHRXL   CX, AX, AX
	TZCNTL  AX, DX
	JEQ     join
	LEAL    (CX)(DX*1), R9
	CMPL    R9, $16
	JAE     other

join:
	// Neighbours are joined into pairs, fours and eights.
	MOVL       BX, AX
	SHLL       $4, AX
	ADDL       DX, AX
	SHLL       $4, AX
	LEAQ       ·shuffles(SB), CX
	VPSHUFB    (CX)(AX*1), X0, X0
	VPMADDUBSW tens<>(SB), X0, X0
	VPMADDWD   hundreds<>(SB), X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   myriads<>(SB), X0, X0
	VMOVD      X0, AX
	VPEXTRD    $1, X0, CX
	IMUL3Q     $100000000, AX, AX
	ADDQ       CX, AX

	// Fourteen digits are a float with no rounding, so the division rounds as strconv does.
	VCVTSI2SDQ AX, X0, X0
	LEAQ       ·floatPowers(SB), CX
	VDIVSD     (CX)(DX*8), X0, X0
	VMOVQ      X0, AX
	ADDQ       R8, R9
	SHLQ       $63, R8
	ORQ        R8, AX
	MOVQ       AX, value+16(FP)
	MOVQ       R9, length+24(FP)
	MOVQ       BX, whole+32(FP)
	MOVQ       DX, fraction+40(FP)
	RET

other:
	MOVQ $0, length+24(FP)
	RET

package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const walkRows = 8

// walkDeep takes eight rows down a tree until none moves. deep.go there describes a split.
func walkDeep() {
	TEXT("walkDeep", NOSPLIT, "func(splits *uint64, keys *int32, leaves *[8]uint32)")
	Pragma("noescape")
	splits, keys := pointer("splits"), pointer("keys")
	var nodes [walkRows]reg.GPVirtual
	for i := range nodes {
		nodes[i] = GP64()
		XORL(nodes[i].As32(), nodes[i].As32())
	}
	distances := GP64()
	Label("level")
	XORL(distances.As32(), distances.As32())
	for row, node := range nodes {
		split := splits.Idx(node, 8)
		value, goesRight := GP64(), GP64()
		MOVWLZX(split.Offset(4), value.As32())
		MOVL(keys.Idx(value, 4).Offset(4*row), value.As32())
		XORL(goesRight.As32(), goesRight.As32())
		CMPL(value.As32(), split)
		SETGT(goesRight.As8())
		MOVWLZX(split.Offset(6), value.As32())
		ORL(value.As32(), distances.As32())
		ADDL(value.As32(), node.As32())
		ADDL(goesRight.As32(), node.As32())
	}
	TESTL(distances.As32(), distances.As32())
	JNZ(LabelRef("level"))
	leaves := pointer("leaves")
	for row, node := range nodes {
		MOVL(node.As32(), leaves.Offset(4*row))
	}
	RET()
}

//go:build !amd64 || purego

package number

const hasVectors = false

var shuffles [16][16][16]int8

func scanShort(*byte, int, *[16][16][16]int8) (_ uint64, _, _, _ int) { panic("no vector path") }

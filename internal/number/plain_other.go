//go:build !amd64 || purego

package number

const hasVectors, shortWindow = false, 1

func scanShort(*byte, int, *Decimal) {}

//go:build !amd64 || purego

package transpose

const hasVectors = false

func strip(*float32, int, *float32, int, int) { panic("no vector path") }

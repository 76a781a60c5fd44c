//go:build !amd64 || purego

package trees

const hasVectors = false

func binValues(*[blockRows]float32, *[64]float32, *[2 * blockRows]byte) { panic("no vector path") }

func findLeaves([]byteSplit, []byte, *[blockRows]byte) { panic("no vector path") }

//go:build !amd64 || purego

package trees

const hasVectors, hasWideVectors = false, false

func binValues(*[blockRows]float32, *planes, int, *[2 * blockRows]byte) { panic("no vector path") }

func findLeaves([]byteSplit, []byte, *[blockRows]byte) { panic("no vector path") }

func findLeavesByLevel(*[64]uint32, *[64]byte, int, []byte, *[blockRows]byte) {
	panic("no vector path")
}

func findLeavesByLevelWide(*[64]uint32, *[64]byte, int, []byte, *[blockRows]byte) {
	panic("no vector path")
}

func binSets([]setPage, []byte) { panic("no vector path") }

func addLeaves(*[blockRows]float32, *[4]planes, *[blockRows]byte) { panic("no vector path") }

func addLeavesWide(*[blockRows]float32, *[fewLeaves]float32, *[blockRows]byte) {
	panic("no vector path")
}

func addDoublesWide(*[blockRows]float64, *[fewLeaves]float64, *[blockRows]byte) {
	panic("no vector path")
}

func walkDeep(*uint64, *int32, *[walkRows]uint32) { panic("no vector path") }

func sigmoids(*float32, int) { panic("no vector path") }

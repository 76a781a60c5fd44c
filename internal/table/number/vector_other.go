//go:build !amd64 || purego

package number

const hasVectors = false

func parseSpans(*byte, *byte, int, *uint32, *uint32, int, *float64, *Kind) { panic("no vector path") }

func findPlaces(*byte, int, int, byte, *uint32) int { panic("no vector path") }

func countNaN32(*byte, int) int { panic("no vector path") }

func countNaN64(*byte, int) int { panic("no vector path") }

func copyMarked(*float32, *byte, *byte, int) { panic("no vector path") }

//go:build !purego

package transpose

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX

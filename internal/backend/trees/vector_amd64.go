//go:build !purego

package trees

import "golang.org/x/sys/cpu"

var hasVectors, hasWideVectors = cpu.X86.HasAVX2, cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW

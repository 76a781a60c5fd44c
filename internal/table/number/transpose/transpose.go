// Package transpose turns columns into rows and back. Arrow and the tree engine
// keep a column's values side by side, and tensors a row's.
package transpose

//go:generate go run -C ../../../asm ./transpose -pkg transpose -out ../table/number/transpose/strip_amd64.s -stubs ../table/number/transpose/strip_amd64.go

const side = 8

// Copy writes src[row*srcStride+column] to dst[column*dstStride+row].
func Copy(dst []float32, dstStride int, src []float32, srcStride, rows, columns int) {
	if !hasVectors || rows < side || columns < side {
		for column := range columns {
			out := dst[column*dstStride:][:rows]
			for row := range out {
				out[row] = src[row*srcStride+column]
			}
		}
		return
	}
	// The kernel checks no bounds.
	_ = dst[(columns-1)*dstStride+rows-1]
	_ = src[(rows-1)*srcStride+columns-1]
	// The last square, either way, overlaps the one before it.
	for next := 0; next < columns; next += side {
		column := min(next, columns-side)
		lastRow := rows - side
		strip(&dst[column*dstStride], dstStride, &src[column], srcStride, rows/side)
		if rows%side > 0 {
			strip(&dst[column*dstStride+lastRow], dstStride, &src[lastRow*srcStride+column], srcStride, 1)
		}
	}
}

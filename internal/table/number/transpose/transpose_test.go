package transpose

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestCopySwapsTheAxesAndWritesNothingElse(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		size, gap := rapid.IntRange(1, 40), rapid.IntRange(0, 9)
		rows, columns := size.Draw(t, "rows"), size.Draw(t, "columns")
		srcStride, dstStride := columns+gap.Draw(t, "source gap"), rows+gap.Draw(t, "gap")
		src, got := make([]float32, rows*srcStride), slices.Repeat([]float32{-1}, columns*dstStride+side)
		want := slices.Clone(got)
		for i := range src {
			if src[i] = float32(i); i%srcStride < columns {
				want[i%srcStride*dstStride+i/srcStride] = src[i]
			}
		}
		Copy(got, dstStride, src, srcStride, rows, columns)
		testkit.Equal(t, "values", got, want)
	})
}

package text

import (
	"testing"
	"unicode/utf8"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestPiecesFitAndCoverTheText(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("aab  \né漢😀")), 0, 600, -1).Draw(t, "text")
		size := rapid.IntRange(1, 300).Draw(t, "size")
		overlap := rapid.IntRange(0, size).Draw(t, "overlap")
		within := func(most int) func(string) bool {
			return func(piece string) bool { return utf8.RuneCountInString(piece) <= most }
		}
		// A piece is part of the text's own memory, which tells where it lies.
		pieces, err := cutter{fits: within(size), isOverlap: within(overlap)}.cut(text)
		testkit.Must(t, err)
		covered := 0
		for _, piece := range pieces {
			start := int(uintptr(unsafe.Pointer(unsafe.StringData(piece))) - uintptr(unsafe.Pointer(unsafe.StringData(text))))
			isNew := start+len(piece) > covered || text == ""
			if start > covered || !isNew || !within(size)(piece) || !within(overlap)(text[start:covered]) || !utf8.ValidString(piece) {
				t.Fatalf("%q follows %q", piece, text[:covered])
			}
			covered = start + len(piece)
		}
		testkit.Equal(t, "covered", covered, len(text))
	})
}

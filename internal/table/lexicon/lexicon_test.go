package lexicon

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
)

func TestALexiconFindsWhatAMapDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a\x00")), 0, 20, -1)
		codes := map[string]int{}
		var column table.Array
		column.Reset(table.NewField("", table.Utf8))
		var want []int32
		for code, known := range rapid.SliceOfDistinct(text, rapid.ID).Draw(t, "known") {
			codes[known] = code
			column.AppendBytes([]byte(known))
			column.AppendNulls(1)
			want = append(want, int32(code), Null)
		}
		for _, other := range rapid.SliceOfN(text, 1, 50).Draw(t, "others") {
			code, isKnown := codes[other]
			if !isKnown {
				code = Unknown
			}
			column.AppendBytes([]byte(other))
			want = append(want, int32(code))
		}
		from := rapid.IntRange(0, len(want)-1).Draw(t, "from")
		got := make([]int32, len(want)-from)
		New(codes).Find(got, &column, from)
		for i, code := range got {
			if code != want[from+i] {
				t.Fatalf("%q is %d, want %d", column.Bytes(from+i), code, want[from+i])
			}
		}
	})
}

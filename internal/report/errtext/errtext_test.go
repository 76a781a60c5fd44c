package errtext

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAnyTextBecomesShortAndSafeToPrint(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"é", "\x1b[2J", "\r\n", "\xff", "\u202e", "\u009b", strings.Repeat("x", 9000)})
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		for _, shown := range []string{Quote(text), OneLine(text)} {
			isSafe := utf8.ValidString(shown) && !strings.ContainsAny(shown, "\x1b\r\n\u009b") && len(shown) < 9000
			testkit.Equal(t, shown, isSafe, true)
		}
	})
}

func TestOnlyANearNameIsSuggested(t *testing.T) {
	testkit.Equal(t, "near", Nearest("wieght", []string{"age", "weight"}), ` (did you mean "weight"?)`)
	testkit.Equal(t, "far", Nearest("city", []string{"age", "weight"}), "")
}

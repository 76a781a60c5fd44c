package syntax

import (
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAMistakeIsShownAtItsPlace(t *testing.T) {
	_, err := Parse(&Source{"--where", "größe > 1 and\n  price * * 2"})
	testkit.WantError(t, err, "--where: ", "\n    price * * 2\n            ^")
}

func TestNestingAndLengthHaveLimits(t *testing.T) {
	nested := func(depth int) *Source {
		return &Source{Text: strings.Repeat("(", depth) + "1" + strings.Repeat(")", depth)}
	}
	_, err := Parse(nested(MaxNesting))
	testkit.Must(t, err)
	_, err = Parse(nested(MaxNesting + 1))
	testkit.WantError(t, err, "more than 64 deep")
	_, err = Parse(nested(MaxBytes))
	testkit.WantError(t, err, "the limit is 65536")
}

func TestSharedNodesAreComparedOnce(t *testing.T) {
	text := "x"
	for range MaxNesting {
		text = "(" + text + " BETWEEN 1 AND 2)"
	}
	a, err := Parse(&Source{Text: text})
	testkit.Must(t, err)
	b, _ := Parse(&Source{Text: text})
	other, _ := Parse(&Source{Text: strings.Replace(text, "x", "y", 1)})
	testkit.Equal(t, "alike", []bool{AreAlike(a, b), AreAlike(a, other)}, []bool{true, false})
}

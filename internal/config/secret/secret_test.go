package secret

import (
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestNoPartOfAPasswordIsLeft(t *testing.T) {
	for _, text := range []string{
		"postgres://ann:left@right@host/shop", "postgres://host:5432/shop?password=left@right", "host=a password=left",
	} {
		hidden := Hide(text)
		testkit.Equal(t, hidden, strings.Contains(hidden, "left") || strings.Contains(hidden, "right"), false)
	}
}

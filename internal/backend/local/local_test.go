package local

import (
	"log/slog"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAModelIsKnownByItsContentAndVersionedByIt(t *testing.T) {
	content := string(testkit.ReadFile(t, "../../../examples/penguins.json"))
	versionOf := func(name, content string) string {
		m, err := Open(testkit.WriteFile(t, name, content), Options{}, slog.New(slog.DiscardHandler))
		testkit.Must(t, err)
		defer func() { _ = m.Close() }()
		testkit.Equal(t, "the first feature", m.Spec().Inputs[0].Features[0].Name, "island")
		return m.Spec().Version
	}
	testkit.Equal(t, "the version of a copy", versionOf("a.json", content), versionOf("b.model", content))
	testkit.Equal(t, "another file has the same", versionOf("a.json", content) == versionOf("a.json", content+" "), false)
}

func TestAFileThatIsNoModelIsRefused(t *testing.T) {
	_, err := Open(testkit.WriteFile(t, "rows.csv", "a,b\n1,2\n"), Options{}, slog.New(slog.DiscardHandler))
	testkit.WantError(t, err, "neither XGBoost")
}

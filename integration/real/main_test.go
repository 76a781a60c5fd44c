//go:build real

// These tests run the built worker against the real programs that
// integration/install.sh installs. The scripts in py/ hold the expected values,
// which they take from the libraries themselves.
package real

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestMain(m *testing.M) { rig.Main(m, 3) }

var penguins, penguinModel = rig.Path("examples", "penguins.csv"), rig.Path("examples", "penguins.json")

// script runs a check in Python, and logs what it prints.
func script(t *testing.T, name string, args ...string) {
	t.Helper()
	t.Log(rig.Python(t, append([]string{filepath.Join("py", name)}, args...)...))
}

func testData(t *testing.T) string {
	t.Helper()
	testkit.DataFiles(t, "*")
	return os.Getenv("VOLLEY_TESTDATA")
}

//go:build real

package release

import (
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
)

func TestTheReleasedGoAPIRemains(t *testing.T) {
	t.Parallel()
	apidiff := func(folder string, args ...string) string {
		command := rig.Command(rig.Tool(t, "bin/apidiff"), args...)
		command.Dir = folder
		return rig.Run(t, command).Want(t, 0).Stdout
	}
	for _, name := range []string{
		"model", "batcher", "arrowcodec", "pipeline",
		"sinks", "sinks/jsonl", "sinks/keyvalue", "sinks/parquet", "sinks/postgres",
	} {
		old := filepath.Join(t.TempDir(), "api")
		apidiff(rig.Tool(t, "release/source"), "-w", old, "./"+name)
		if breaks := apidiff(rig.Path(), "-incompatible", old, "./"+name); breaks != "" {
			t.Errorf("%s breaks programs that were written against %s:\n%s", name, released, breaks)
		}
	}
}

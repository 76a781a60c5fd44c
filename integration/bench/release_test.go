//go:build real

package bench

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
)

// BenchmarkBesideRelease shows whether a change has cost speed or memory since the last release.
func BenchmarkBesideRelease(b *testing.B) {
	released, today := installed(b, rig.Tool(b, "release/worker")), installed(b, rig.Binary)
	onStream := func(b *testing.B, l load) {
		by := func(binary string) consumer {
			return func(url string) *exec.Cmd { return rig.Command(binary, trees20(b)(url).Args[1:]...) }
		}
		takeTurns(b, "rows/s", l.side(b, "release", by(released)), l.side(b, "worker", by(today))).ratio(b, "worker", "release")
	}
	onFile := func(b *testing.B, in input) {
		takeTurns(b, "rows/s", in.side(b, "release", released), in.side(b, "worker", today)).ratio(b, "worker", "release")
	}
	b.Run("OneRow", func(b *testing.B) { onStream(b, oneRow(b, "one-row.bin", 200_000)) })
	b.Run("JSONEvents", func(b *testing.B) { onStream(b, oneRow(b, "events.bin", 200_000)) })
	b.Run("LargeMessages", func(b *testing.B) { onStream(b, largeMessages(b)) })
	b.Run("Score", func(b *testing.B) { onFile(b, millionRows(b)) })
	b.Run("CSV", func(b *testing.B) { onFile(b, tableOf(b, "rows.csv", "trees300.json", million)) })
	b.Run("JSONLines", func(b *testing.B) { onFile(b, tableOf(b, "rows.jsonl", "trees300.json", million)) })
}

// installed makes a copy that is read from disk. Of a binary that was just written, the kernel maps far more pages.
func installed(b *testing.B, binary string) string {
	path := filepath.Join(b.TempDir(), "worker")
	rig.Run(b, exec.Command("cp", binary, path)).Want(b, 0)
	rig.Run(b, exec.Command("dd", "of="+path, "oflag=nocache", "conv=notrunc,fdatasync", "count=0")).Want(b, 0)
	rig.Run(b, rig.Command(path, "--help")).Want(b, 0)
	return path
}

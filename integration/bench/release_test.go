//go:build real

package bench

import (
	"os/exec"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
)

// BenchmarkBesideRelease shows whether a change has cost speed since the last release.
func BenchmarkBesideRelease(b *testing.B) {
	released := rig.Tool(b, "release/worker")
	onStream := func(b *testing.B, l load) {
		today := trees20(b)
		before := func(url string) *exec.Cmd { return rig.Command(released, today(url).Args[1:]...) }
		takeTurns(b, "rows/s", l.side(b, "release", before), l.side(b, "worker", today)).ratio(b, "worker", "release")
	}
	b.Run("OneRow", func(b *testing.B) { onStream(b, oneRow(b, "one-row.bin", 200_000)) })
	b.Run("LargeMessages", func(b *testing.B) { onStream(b, largeMessages(b)) })
	b.Run("Score", func(b *testing.B) {
		in := millionRows(b)
		takeTurns(b, "rows/s", in.side(b, "release", released), in.side(b, "worker", rig.Binary)).ratio(b, "worker", "release")
	})
}

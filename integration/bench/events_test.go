//go:build real

package bench

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func BenchmarkJSONEvents(b *testing.B) {
	b.Run("WithNulls", func(b *testing.B) {
		steady(b)
		besideRelay(b, oneRow(b, "events.bin", 100_000), 1000)
	})
	b.Run("WithAbsentKeys", func(b *testing.B) { besideRelay(b, oneRow(b, "sparse-events.bin", 100_000), 1000, "--absent", "null") })
}

// BenchmarkLookup has events of an id and five features. The other 25 are in a bucket.
func BenchmarkLookup(b *testing.B) {
	l := oneRow(b, "short-events.bin", 100_000)
	l.prepare = func(js natstest.Client) {
		_, err := js.CreateKeyValue(b.Context(), jetstream.KeyValueConfig{Bucket: "features"})
		testkit.Must(b, err)
		for id, value := range payloads(b, "stored.bin") {
			_, err := js.PublishAsync(fmt.Sprint("$KV.features.", id), value)
			testkit.Must(b, err)
		}
		<-js.PublishAsyncComplete()
	}
	joining := trees20(b, "--lookup", "kv:features?key=id")
	plain := relay(b, l.resultBytes(b, joining), 1000)
	getting := func(url string) *exec.Cmd {
		return rig.Command(plain(url).Path, append(plain(url).Args[1:], "features")...)
	}
	takeTurns(b, "rows/s", l.unscored().side(b, "relay", getting), l.side(b, "worker", joining)).ratio(b, "worker", "relay")
}

// BenchmarkDeadShadow has one whose port is closed, and one that takes every call and never answers.
func BenchmarkDeadShadow(b *testing.B) {
	l := oneRow(b, "events.bin", 200_000)
	hanging := rig.StartFaultyModel(b)
	hanging.Input = "f0"
	hanging.Set(rig.Hangs)
	all := takeTurns(b, "rows/s",
		l.side(b, "none", trees20(b)),
		l.side(b, "away", trees20(b, "--shadow", "http://"+rig.FreeAddress(b)+"/v2/models/m")),
		l.side(b, "hanging", trees20(b, "--shadow", hanging.Ref)))
	all.ratio(b, "away", "none")
	all.ratio(b, "hanging", "none")
}

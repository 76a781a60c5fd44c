//go:build real

package bench

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
)

func trees20(b *testing.B, args ...string) consumer {
	return worker(append(args, "--model", data(b, "trees20.json"))...)
}

func oneRow(b *testing.B, file string, count int) load {
	return load{payloads: payloads(b, file), count: count, rows: 1, scores: floats(b, "trees20.json.f32")}
}

func BenchmarkOneRow(b *testing.B) {
	steady(b)
	l := oneRow(b, "one-row.bin", 200_000)
	python := func(url string) *exec.Cmd {
		return rig.Command(rig.Tool(b, "python/bin/python"), filepath.Join("py", "loop.py"), url, data(b, "trees20.json"))
	}
	all := takeTurns(b, "rows/s",
		l.unscored().side(b, "relay", relay(b, l.resultBytes(b, trees20(b)), 1000)),
		l.side(b, "worker", trees20(b)),
		oneRow(b, "one-row.bin", 20_000).side(b, "python", python))
	all.ratio(b, "worker", "relay")
	all.ratio(b, "worker", "python")
}

func besideRelay(b *testing.B, l load, prefetch int, args ...string) {
	takeTurns(b, "rows/s",
		l.unscored().side(b, "relay", relay(b, l.resultBytes(b, trees20(b, args...)), prefetch)),
		l.side(b, "worker", trees20(b, args...)),
	).ratio(b, "worker", "relay")
}

func BenchmarkPandasSlices(b *testing.B) { besideRelay(b, oneRow(b, "pandas.bin", 100_000), 1000) }

func largeMessages(b *testing.B) load {
	return load{payloads: payloads(b, "4096-rows.bin"), count: 2000, rows: 4096, scores: floats(b, "trees20.json.f32")}
}

func BenchmarkLargeMessages(b *testing.B) { besideRelay(b, largeMessages(b), 48) }

func BenchmarkWithoutAVX512(b *testing.B) {
	steady(b)
	b.Setenv("GODEBUG", "cpu.avx512f=off")
	besideRelay(b, largeMessages(b), 48)
}

// BenchmarkMetrics has its worker scraped once a second.
func BenchmarkMetrics(b *testing.B) {
	steady(b)
	l, address := oneRow(b, "one-row.bin", 100_000), rig.FreeAddress(b)
	scraped := side{"on", func() float64 {
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		go func() {
			for ; ctx.Err() == nil; time.Sleep(time.Second) {
				rig.Get("http://" + address + "/metrics")
			}
		}()
		return l.drain(b, trees20(b, "--listen", address)).rowsPerSecond
	}}
	takeTurns(b, "rows/s", l.side(b, "off", trees20(b)), scraped).ratio(b, "on", "off")
}

//go:build real

package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// BenchmarkBacklogMemory has a model that takes 50 MB of messages a second.
func BenchmarkBacklogMemory(b *testing.B) {
	const messageBytes = 500_000
	payload := testkit.Stream(b,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "[0]"),
		testkit.Col("x", arrow.ListOf(arrow.PrimitiveTypes.Float32), "[[1"+strings.Repeat(",1", 29)+"]]"),
		testkit.Col("ballast", arrow.BinaryTypes.String, `["`+strings.Repeat("a", messageBytes)+`"]`))
	slow := worker("--model", waiter(b, 1), "--keep", "id", "--max-batch-size", "1")
	backlog := func(name string, bytes int) side {
		l := load{payloads: [][]byte{payload}, count: bytes / messageBytes, rows: 1, scores: []float32{30}}
		return side{name, func() float64 { return l.drain(b, slow).peakMB }}
	}
	takeTurns(b, "MB", backlog("200MB", 200e6), backlog("2GB", 2e9)).ratio(b, "2GB", "200MB")
}

var memoryMiB = flag.Int("memory", 512, "--memory of BenchmarkMemoryBound, in MiB")

// BenchmarkMemoryBound gives the peak over --memory, while the output takes results, is
// full, and takes them again.
func BenchmarkMemoryBound(b *testing.B) {
	sizes := []int{100, 10_000, 1_000_000}
	for _, rowBytes := range sizes {
		for _, replyBytes := range sizes {
			b.Run(fmt.Sprintf("row=%d/reply=%d", rowBytes, replyBytes), func(b *testing.B) {
				js := backlogOfLists(b, rowBytes, replyBytes)
				w := widener{replyBytes / 4}
				b.Run("grpc", func(b *testing.B) { reportPeaks(b, js, w, w.overGRPC(b)) })
				b.Run("json", func(b *testing.B) { reportPeaks(b, js, w, w.overJSON(b)) })
			})
		}
	}
}

func reportPeaks(b *testing.B, js natstest.Client, w widener, ref string) {
	for _, concurrency := range []string{"1", "16", "256"} {
		peakMB := peakAroundBlock(b, js, w, "--model", ref, "--concurrency", concurrency)
		b.ReportMetric(peakMB*1e6/float64(*memoryMiB<<20), "x-at-"+concurrency)
	}
	b.ReportMetric(0, "ns/op")
}

// listValue has as many digits as a model's numbers have.
const listValue = 0.12345679

// backlogOfLists stores more rows than --memory could hold with their replies.
func backlogOfLists(b *testing.B, rowBytes, replyBytes int) natstest.Client {
	config := filepath.Join(b.TempDir(), "nats.conf")
	testkit.Must(b, os.WriteFile(config, []byte("max_payload: 8MB"), 0o600))
	js := natstest.Connect(b, rig.StartNATS(b, "", "-c", config).URL)

	rows := 1_000_000 / max(rowBytes, replyBytes)
	row := fmt.Sprintf("[%v%s]", listValue, strings.Repeat(fmt.Sprint(",", listValue), rowBytes/4-1))
	payload := testkit.Stream(b, testkit.Col("x", arrow.ListOf(arrow.PrimitiveTypes.Float32), "["+row+strings.Repeat(","+row, rows-1)+"]"))
	for range 2 * *memoryMiB / 16 {
		js.Send(in, slices.Repeat([][]byte{payload}, 16)...)
	}
	return js
}

func peakAroundBlock(b *testing.B, js natstest.Client, w widener, args ...string) (peakMB float64) {
	output := js.Covering(out).CachedInfo().Config
	limit := func(messages int) {
		output.MaxMsgs = int64(messages)
		_, err := js.UpdateStream(b.Context(), output)
		testkit.Must(b, err)
	}
	p := rig.Start(b, worker(append(args, "--max-batch-size", "4096", "--memory", fmt.Sprint(*memoryMiB, "MiB"))...)(js.URL))
	flow := func(messages int) {
		limit(messages)
		for stored := 0; stored < messages; stored = js.Count(out) {
			p.Until(b, "a result", func() bool { return js.Count(out) > stored })
		}
	}

	flow(*memoryMiB / 16)
	// The worker is full when it has pulled nothing for two seconds.
	for before := uint64(0); js.Info(in, "bench").Delivered.Stream > before; time.Sleep(2 * time.Second) {
		before = js.Info(in, "bench").Delivered.Stream
	}
	flow(*memoryMiB / 3)
	peakMB = p.PeakMB()
	p.Kill()

	last, err := js.Covering(out).GetLastMsgForSubject(b.Context(), out)
	testkit.Must(b, err)
	testkit.Equal(b, "values of a result", strings.Count(testkit.ReadStream(b, last.Data).Cells["y"][0], fmt.Sprint(listValue)), w.values)
	testkit.Equal(b, "dead letters", js.Count("volley.bench.dead"), 0)
	testkit.Must(b, js.DeleteStream(b.Context(), output.Name))
	testkit.Must(b, js.Covering(in).DeleteConsumer(b.Context(), "bench"))
	return peakMB
}

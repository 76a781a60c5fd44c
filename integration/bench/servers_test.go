//go:build real

package bench

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// waiter is a model on MLServer with one slot of 10 ms, or sixteen of 50 ms.
func waiter(b *testing.B, slots int) string {
	return fmt.Sprintf("grpc://%s/waiter%d", rig.MLServer(b, "mlserver").GRPC, slots)
}

func vectors(b *testing.B, rows, count int) load {
	return load{payloads: payloads(b, fmt.Sprintf("vectors-%d.bin", rows)), count: count, rows: rows, scores: floats(b, "sums.f32")}
}

// direct calls a model with one ready-made batch, with enough calls in flight to keep it busy.
func direct(b *testing.B, ref string, rows, calls int) float64 {
	m, err := backend.Open(b.Context(), ref, backend.Options{}, slog.New(slog.DiscardHandler))
	testkit.Must(b, err)
	defer func() { _ = m.Close() }()
	batch := []model.Tensor{model.NewTensor("x", slices.Repeat([]float32{1}, rows*30), rows, 30)}
	var clients errgroup.Group
	var made atomic.Int64
	began := time.Now()
	for range 4 {
		clients.Go(func() error {
			for made.Add(1) <= int64(calls) {
				reply, err := m.Infer(b.Context(), batch)
				if err != nil || !slices.Equal(model.Values[float32](reply.Outputs[0]), slices.Repeat([]float32{30}, rows)) {
					return fmt.Errorf("a wrong reply: %w", err)
				}
			}
			return nil
		})
	}
	testkit.Must(b, clients.Wait())
	return float64(rows*calls) / time.Since(began).Seconds()
}

func besideDirect(b *testing.B, ref string) {
	const rows, calls = 64, 500
	takeTurns(b, "rows/s",
		side{"direct", func() float64 { return direct(b, ref, rows, calls) }},
		vectors(b, 1, rows*calls).side(b, "worker", worker("--model", ref, "--max-batch-size", strconv.Itoa(rows))),
	).ratio(b, "worker", "direct")
}

func BenchmarkTriton(b *testing.B) { besideDirect(b, "grpc://"+rig.Triton(b).GRPC+"/waiter1") }

func BenchmarkMLServer(b *testing.B) { besideDirect(b, waiter(b, 1)) }

// besideHandSet compares the search, from its start, with the best of some fixed concurrencies.
func besideHandSet(b *testing.B, slots, calls int, choices ...string) {
	l := vectors(b, 256, calls)
	sides := []side{l.side(b, "auto", worker("--model", waiter(b, slots)))}
	for _, n := range choices {
		sides = append(sides, l.side(b, n, worker("--model", waiter(b, slots), "--concurrency", n)))
	}
	all := takeTurns(b, "rows/s", sides...)
	all["best"] = all[slices.MaxFunc(choices, func(x, y string) int { return cmp.Compare(median(all[x]), median(all[y])) })]
	all.ratio(b, "auto", "best")
}

func BenchmarkOneSlot(b *testing.B) { besideHandSet(b, 1, 500, "1", "2", "8") }

func BenchmarkSixteenSlots(b *testing.B) { besideHandSet(b, 16, 9000, "16", "24", "48") }

func BenchmarkFourWorkers(b *testing.B) {
	w := worker("--model", waiter(b, 16), "--concurrency", "1")
	takeTurns(b, "rows/s", vectors(b, 256, 150).side(b, "one", w), vectors(b, 256, 600).side(b, "four", w, w, w, w)).ratio(b, "four", "one")
}

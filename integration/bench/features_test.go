//go:build real

package bench

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/micro"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// deriving keeps the rows whose id meets the condition.
func deriving(condition string) []string {
	return []string{
		"--derive", "ratio=f0 / (abs(f1) + 1)", "--derive", "size=ln(1 + f2 * f2)", "--derive", "known=coalesce(f3, 0) + f4",
		"--derive", "band=CASE WHEN f5 > 1 THEN 2 WHEN f5 > 0 THEN 1 ELSE 0 END", "--derive", "both=ratio > 0 AND size < 1",
		"--where", condition + " AND (ratio IS NULL OR ratio < 100)",
	}
}

// BenchmarkExpressions skips a row in 64, or none where a message has only one.
func BenchmarkExpressions(b *testing.B) {
	beside := func(b *testing.B, l load, skipped int, condition string) {
		filtered := l
		filtered.skipped = skipped
		takeTurns(b, "rows/s", l.side(b, "without", trees20(b)), filtered.side(b, "with", trees20(b, deriving(condition)...))).
			ratio(b, "with", "without")
	}
	b.Run("OneRow", func(b *testing.B) { beside(b, oneRow(b, "one-row.bin", 150_000), 0, "id >= 0") })
	b.Run("JSONEvents", func(b *testing.B) { beside(b, oneRow(b, "events.bin", 150_000), 0, "id >= 0") })
	b.Run("LargeMessages", func(b *testing.B) { beside(b, largeMessages(b), 64, "id % 64 > 0") })
	b.Run("Score", func(b *testing.B) {
		job := func(name string, rows int, flags ...string) side {
			return side{name, func() float64 {
				in, output := millionRows(b), filepath.Join(b.TempDir(), "out.parquet")
				seconds := secondsOf(b, slices.Concat([]string{"score", in.file, "--model", in.model, "-o", output}, flags)...)
				in.rows = rows
				in.wantFile(b, output)
				return million / seconds
			}}
		}
		takeTurns(b, "rows/s", job("without", million), job("with", million/64*63, deriving("id % 64 > 0")...)).ratio(b, "with", "without")
	})
}

func secondsOf(b *testing.B, args ...string) (seconds float64) {
	began := time.Now()
	rig.Succeed(b, args...)
	return time.Since(began).Seconds()
}

// payments are events a millisecond apart, which end now.
func payments(b *testing.B, count, cards int) load {
	l := oneRow(b, "events.bin", count)
	events, random := l.payloads, rand.New(rand.NewPCG(1, 1))
	l.payloads = nil
	first := time.Now().Add(-time.Duration(count) * time.Millisecond)
	for i, card := range random.Perm(count) {
		event, at := events[i%len(events)], first.Add(time.Duration(i)*time.Millisecond).UTC().Format(time.RFC3339Nano)
		l.payloads = append(l.payloads, fmt.Appendf(nil, `%s, "card": "card-%d", "time": %q}`, event[:len(event)-1], card%cards, at))
	}
	return l
}

func windowed(b *testing.B, length string) consumer {
	return trees20(b, "--keep", "id", "--window", "w=PARTITION BY card ORDER BY time RANGE INTERVAL "+length+" PRECEDING",
		"--derive", "payments=count(*) OVER w", "--derive", "spent=sum(f0) OVER w", "--derive", "most=max(f1) OVER w")
}

func BenchmarkWindows(b *testing.B) {
	b.Run("ManyKeys", func(b *testing.B) {
		l, peak := payments(b, 250_000, 100_000), 0.0
		with := side{"with", func() float64 {
			o := l.drain(b, windowed(b, "10 MINUTES"))
			peak = max(peak, o.peakMB)
			return o.rowsPerSecond
		}}
		takeTurns(b, "rows/s", l.side(b, "without", trees20(b, "--keep", "id")), with).ratio(b, "with", "without")
		b.ReportMetric(peak, "peak-MB")
	})
	// A short window holds ten rows, and a long one up to 75,000.
	b.Run("Length", func(b *testing.B) {
		l := payments(b, 150_000, 2)
		takeTurns(b, "rows/s", l.side(b, "short", windowed(b, "20 MILLISECONDS")), l.side(b, "long", windowed(b, "1 DAY"))).
			ratio(b, "long", "short")
	})
}

func BenchmarkTrainingTable(b *testing.B) {
	const rows = 10 * million
	const columns = "id, card, time, amount, count(*) OVER w AS payments, sum(amount) OVER w AS spent, max(amount) OVER w AS most"
	makeFiles(b, "python", "make_payments.py")
	source, folder := filepath.Join(dataFolder(), "payments.parquet"), b.TempDir()
	for _, length := range []string{"10 MINUTES", "1 DAY"} {
		b.Run(length, func(b *testing.B) {
			window := "PARTITION BY card ORDER BY time RANGE BETWEEN INTERVAL " + length + " PRECEDING AND CURRENT ROW"
			own := filepath.Join(folder, "own.parquet")
			duckDB := func(toCompare ...string) float64 {
				args := []string{filepath.Join("py", "with_duckdb.py"), source, window, columns, filepath.Join(folder, "duck.parquet")}
				seconds, err := strconv.ParseFloat(strings.TrimSpace(rig.Python(b, append(args, toCompare...)...)), 64)
				testkit.Must(b, err)
				return rows / seconds
			}
			worker := func() float64 {
				return rows / secondsOf(b, "score", source, "--model", "none", "--window", "w="+window, "--select", columns, "-o", own)
			}
			takeTurns(b, "rows/s", side{"worker", worker}, side{"duckdb", func() float64 { return duckDB() }}).ratio(b, "worker", "duckdb")
			duckDB(own)
		})
	}
}

// BenchmarkRequests sends one at a time, for as long as the backlog lasts, and then as many to the idle worker.
func BenchmarkRequests(b *testing.B) {
	const backlog = 150_000
	b.Run("Served", func(b *testing.B) { requests(b, vectors(b, 1, backlog), "--model", waiter(b, 1)) })
	b.Run("InProcess", func(b *testing.B) { requests(b, oneRow(b, "events.bin", backlog), "--model", data(b, "trees20.json")) })
}

func requests(b *testing.B, l load, flags ...string) {
	all, parser := series{}, message.NewParser(1<<20)
	for range *rounds {
		withBroker(b, func(js natstest.Client, _ *rig.NATS) {
			l.store(js)
			p := rig.Start(b, worker(append(flags, "--serve", "bench.score")...)(js.URL))
			defer p.Kill()
			p.Until(b, "its first results", func() bool { return js.Count(out) > 100 })
			ask := func(count int) (millis []float64) {
				for i := range count {
					began := time.Now()
					reply, err := js.Conn().Request("bench.score", l.payloads[i], time.Minute)
					millis = append(millis, time.Since(began).Seconds()*1000)
					testkit.Must(b, err)
					testkit.Equal(b, "error", reply.Header.Get(micro.ErrorHeader), "")
					result, err := parser.Parse(reply.Data)
					testkit.Must(b, err)
					wantScores(b, result.Batches[0], l.scores)
				}
				return millis
			}
			var busy []float64
			began := time.Now()
			for some := ask(20); js.Count(out) < l.count; some = ask(20) {
				busy = append(busy, some...)
			}
			all["backlog"] = append(all["backlog"], float64(l.count)/time.Since(began).Seconds())
			js.AwaitAcks("bench")
			for name, millis := range map[string][]float64{"busy": busy, "idle": ask(min(len(busy), 1000))} {
				all[name] = append(all[name], slices.Sorted(slices.Values(millis))[len(millis)*99/100])
			}
		})
	}
	fmt.Printf("  the backlog's rows/s: %.0f\n", all["backlog"])
	fmt.Printf("  p99 in ms: %.3g behind the backlog, and %.3g idle\n", all["busy"], all["idle"])
	b.ReportMetric(0, "ns/op")
	all.ratio(b, "busy", "idle")
}

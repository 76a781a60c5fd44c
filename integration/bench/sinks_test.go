//go:build real

package bench

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// timeRun gives the rows a second of a whole command, which has to report so many as scored.
func timeRun(b *testing.B, rows int, program string, args ...string) float64 {
	command := rig.Command(program, args...)
	command.Dir = b.TempDir()
	began := time.Now()
	outcome := rig.Run(b, command).Want(b, 0, fmt.Sprint(rows, " "), "scored, 0 failed")
	seconds := time.Since(began).Seconds()
	testkit.Equal(b, "output", outcome.Stdout, "")
	testkit.Must(b, os.RemoveAll(command.Dir))
	return float64(rows) / seconds
}

// BenchmarkSinks times whole commands into each sink, beside the last release.
func BenchmarkSinks(b *testing.B) {
	server, tables := rig.StartPostgres(b), 0
	sinks := map[string]func() string{
		"Parquet": func() string { return "parquet:scores" },
		"Bucket":  func() string { return "kv:scores?key=id" },
		"PostgreSQL": func() string {
			tables++
			return fmt.Sprint(server.URL, "&key=id&table=t", tables)
		},
	}
	compare := func(b *testing.B, measure func(program string, js natstest.Client) float64) {
		of := func(name, program string) side {
			return side{name, func() (rate float64) {
				withBroker(b, func(js natstest.Client, _ *rig.NATS) { rate = measure(program, js) })
				return rate
			}}
		}
		takeTurns(b, "rows/s", of("release", rig.Tool(b, "release/worker")), of("worker", rig.Binary)).ratio(b, "worker", "release")
	}
	for _, name := range slices.Sorted(maps.Keys(sinks)) {
		b.Run(name+"/OneRow", func(b *testing.B) {
			l := oneRow(b, "one-row.bin", 60_000)
			compare(b, func(program string, js natstest.Client) float64 {
				l.store(js)
				return timeRun(b, l.count, program, "run", "--name", "bench", "--model", data(b, "trees20.json"),
					"--nats", js.URL, "--until-idle", "--sink", sinks[name]())
			})
		})
		b.Run(name+"/Job", func(b *testing.B) {
			in := millionRows(b)
			if name == "Bucket" {
				in.rows = 40_000
			}
			compare(b, func(program string, js natstest.Client) float64 {
				args := []string{"score", in.file, "--model", in.model, "--limit", strconv.Itoa(in.rows), "--sink", sinks[name]()}
				if name == "Bucket" {
					args = append(args, "--nats", js.URL)
				}
				return timeRun(b, in.rows, program, args...)
			})
		})
	}
}

// BenchmarkOwnBroker shows what it costs that the embedded broker syncs before it confirms.
func BenchmarkOwnBroker(b *testing.B) {
	for name, l := range map[string]load{"OneRow": oneRow(b, "one-row.bin", 10_000), "LargeMessages": {payloads: largeMessages(b).payloads, count: 300, rows: 4096}} {
		b.Run(name, func(b *testing.B) {
			with := func(name string, flags ...string) side {
				return side{name, func() float64 {
					worker, url := rig.StartEmbedded(b, append(flags, "--name", "bench", "--model", data(b, "trees20.json"))...)
					defer worker.Kill()
					js := natstest.Connect(b, url)
					began := time.Now()
					l.store(js)
					js.AwaitAcks("bench")
					testkit.Equal(b, "results", js.Count(out), l.count)
					return float64(l.count*l.rows) / time.Since(began).Seconds()
				}}
			}
			takeTurns(b, "rows/s", with("later", "--broker-sync", "2m"), with("synced")).ratio(b, "synced", "later")
		})
	}
}

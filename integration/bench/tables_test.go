//go:build real

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// tableOf takes the files of py/make_tables.py.
func tableOf(b *testing.B, file, model string, rows int) input {
	in := input{data(b, file), data(b, model), rows}
	makeFiles(b, "onedal", "make_tables.py")
	return in
}

func floatsFile(b *testing.B) input { return tableOf(b, "floats.parquet", "trees300.json", 2*million) }

func wideFile(b *testing.B) input {
	in := input{data(b, "wide.parquet"), data(b, "wide.json"), million}
	makeFiles(b, "python", "make_wide.py")
	return in
}

// BenchmarkTables sets each kind of table beside the fastest script for it.
func BenchmarkTables(b *testing.B) {
	for _, c := range []struct {
		name, peer string
		in         input
	}{
		{"Floats", "onedal", floatsFile(b)},
		{"MixedLightGBM", "lightgbm", tableOf(b, "mixed.parquet", "mixed.txt", million)},
		{"MixedXGBoost", "xgboost", tableOf(b, "mixed.parquet", "mixed.json", million)},
		{"CSV", "onedal", tableOf(b, "rows.csv", "trees300.json", million)},
		{"JSONLines", "onedal", tableOf(b, "rows.jsonl", "trees300.json", million)},
	} {
		b.Run(c.name, func(b *testing.B) {
			if c.peer == "onedal" {
				steady(b)
			}
			peer := c.in.peer(b, c.peer, "onedal", "fastest.py")
			takeTurns(b, "rows/s", peer, c.in.side(b, "worker", rig.Binary)).ratio(b, "worker", c.peer)
		})
	}
}

func BenchmarkTwoCores(b *testing.B) {
	in := floatsFile(b)
	takeTurns(b, "rows/s",
		in.side(b, "one", "taskset", "-c", "0", rig.Binary),
		in.side(b, "two", "taskset", "-c", "0,1", rig.Binary),
	).ratio(b, "two", "one")
}

// BenchmarkTenfold has ten times the rows, and ten times the columns.
func BenchmarkTenfold(b *testing.B) {
	once := millionRows(b)
	long := input{filepath.Join(b.TempDir(), "ten.parquet"), once.model, 10 * million}
	timed(b, "python", "peers.py", "tenfold", "", once.file, long.file)
	wide := wideFile(b)

	peaks := series{}
	job := func(name string, in input) side {
		return side{name, func() float64 {
			seconds, peak := in.score(b, rig.Binary)
			peaks[name] = append(peaks[name], peak)
			return seconds
		}}
	}
	all := takeTurns(b, "s", job("once", once), job("long", long), job("wide", wide))
	all.ratio(b, "long", "once")
	all.ratio(b, "wide", "once")
	for name, each := range peaks {
		b.ReportMetric(slices.Max(each), name+"-peak-MB")
	}
}

// BenchmarkTenfoldFormats reads each format, and writes it with all its columns.
func BenchmarkTenfoldFormats(b *testing.B) {
	const rows = 100_000
	narrow, wide := millionRows(b), wideFile(b)
	for _, ending := range []string{".parquet", ".arrow", ".csv", ".jsonl"} {
		b.Run(ending[1:], func(b *testing.B) {
			job := func(name string, from input, rows int) side {
				folder := b.TempDir()
				in := input{filepath.Join(folder, "in"+ending), from.model, rows}
				output, scores := filepath.Join(folder, "out"+ending), filepath.Join(folder, "scores.parquet")
				rig.Succeed(b, "score", from.file, "--model", "none", "--limit", fmt.Sprint(rows), "-o", in.file)
				return side{name, func() float64 {
					began := time.Now()
					rig.Succeed(b, "score", in.file, "--model", in.model, "--keep", "*", "-o", output)
					seconds := time.Since(began).Seconds()
					rig.Succeed(b, "score", output, "--model", "none", "-o", scores,
						"--select", "id::BIGINT AS id, prediction::DOUBLE AS prediction")
					in.wantFile(b, scores)
					testkit.Must(b, os.Remove(output))
					return seconds
				}}
			}
			all := takeTurns(b, "s", job("once", narrow, rows), job("long", narrow, 10*rows), job("wide", wide, rows))
			all.ratio(b, "long", "once")
			all.ratio(b, "wide", "once")
		})
	}
}

// BenchmarkManyCores gives the highest peak as a multiple of --memory, when Go is told of 32 cores.
func BenchmarkManyCores(b *testing.B) {
	wide := wideFile(b)
	for _, in := range []input{
		floatsFile(b),
		tableOf(b, "mixed.parquet", "mixed.txt", million),
		tableOf(b, "rows.csv", "trees300.json", million),
		tableOf(b, "rows.jsonl", "trees300.json", million),
		wide,
	} {
		b.Run(filepath.Base(in.file), func(b *testing.B) {
			for _, mebibytes := range []float64{256, 512} {
				var most float64
				for range *rounds {
					_, peak := in.score(b, "env", "GOMAXPROCS=32", fmt.Sprint("VOLLEY_MEMORY=", mebibytes, "MiB"), rig.Binary)
					most = max(most, peak*1e6/(mebibytes*(1<<20)))
				}
				b.ReportMetric(most, fmt.Sprint("peak/", mebibytes, "MiB"))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

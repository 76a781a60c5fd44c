//go:build real

package bench

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

const million = 1_000_000

// wantFile checks the scores in a Parquet file, or in a folder of them, and removes it.
func wantFile(b *testing.B, path string, rows int) {
	sources, err := files.Find(b.Context(), path, format.IsTable)
	testkit.Must(b, err)
	want := floats(b, "trees300.f32")
	for _, source := range sources {
		reader, err := format.Open(source, format.ReadOptions{})
		testkit.Must(b, err)
		for chunk, err := reader.Next(); !errors.Is(err, io.EOF); chunk, err = reader.Next() {
			testkit.Must(b, err)
			wantScores(b, chunk.Batch, want)
			rows -= chunk.Rows
		}
		reader.Close()
	}
	testkit.Equal(b, "rows that are missing", rows, 0)
	testkit.Must(b, os.RemoveAll(path))
}

// score times the whole command, from its start to its exit.
func score(b *testing.B, input string, rows int) (seconds, peakMB float64) {
	return scoreWith(b, rig.Binary, input, rows)
}

func scoreWith(b *testing.B, binary, input string, rows int) (seconds, peakMB float64) {
	output := filepath.Join(b.TempDir(), "out.parquet")
	command := rig.Command(binary, "score", input, "--model", data(b, "trees300.json"), "-o", output)
	began := time.Now()
	p := rig.Start(b, command)
	for ; !p.Ended(); time.Sleep(5 * time.Millisecond) {
		peakMB = max(peakMB, p.PeakMB())
	}
	seconds = time.Since(began).Seconds()
	testkit.Equal(b, "exit status", p.Exit(), 0)
	wantFile(b, output, rows)
	return seconds, peakMB
}

// timed runs a script that prints its own seconds, without those of its start.
func timed(b *testing.B, python, script string, args ...string) float64 {
	args = append([]string{rig.Tool(b, python+"/bin/python"), "-B", filepath.Join("py", script)}, args...)
	if python == "ray" {
		// Ray listens on every interface, so it gets a network of its own.
		args = append([]string{"unshare", "-rn", "sh", "-c", `ip link set lo up && RAY_USAGE_STATS_ENABLED=0 exec "$@"`, "sh"}, args...)
	}
	command := rig.Command(args[0], args[1:]...)
	words := strings.Fields(rig.Run(b, command).Want(b, 0).Stdout)
	seconds, err := strconv.ParseFloat(words[len(words)-1], 64)
	testkit.Must(b, err)
	return seconds
}

func BenchmarkScore(b *testing.B) {
	peer := func(name, python string) side {
		return side{name, func() float64 {
			output := filepath.Join(b.TempDir(), "out.parquet")
			defer wantFile(b, output, million)
			return million / timed(b, python, "peers.py", name, data(b, "trees300.json"), data(b, "rows.parquet"), output)
		}}
	}
	all := takeTurns(b, "rows/s", peer("pyarrow", "python"), peer("ray", "ray"), side{"worker", func() float64 {
		seconds, _ := score(b, data(b, "rows.parquet"), million)
		return million / seconds
	}})
	all.ratio(b, "worker", "pyarrow")
	all.ratio(b, "worker", "ray")
}

func BenchmarkTenMillionRows(b *testing.B) {
	large, peaks := filepath.Join(b.TempDir(), "ten.parquet"), series{}
	timed(b, "python", "peers.py", "tenfold", "", data(b, "rows.parquet"), large)
	job := func(name, input string, rows int) side {
		return side{name, func() float64 {
			seconds, peak := score(b, input, rows)
			peaks[name] = append(peaks[name], peak)
			return seconds
		}}
	}
	takeTurns(b, "s", job("1M", data(b, "rows.parquet"), million), job("10M", large, 10*million)).ratio(b, "10M", "1M")
	b.ReportMetric(slices.Max(peaks["1M"]), "1M-peak-MB")
	b.ReportMetric(slices.Max(peaks["10M"]), "10M-peak-MB")
}

func BenchmarkTreeEngine(b *testing.B) {
	m, err := xgboost.Load(testkit.ReadFile(b, data(b, "trees300.json")), "")
	testkit.Must(b, err)
	input, want := model.NewTensor("features", floats(b, "rows.f32"), million, 30), floats(b, "trees300.f32")
	takeTurns(b, "rows/s",
		side{"xgboost", func() float64 {
			return million / timed(b, "python", "peers.py", "engine", data(b, "trees300.json"), data(b, "rows.f32"), "")
		}},
		side{"volley", func() float64 {
			began := time.Now()
			reply, err := m.Infer(b.Context(), []model.Tensor{input})
			seconds := time.Since(began).Seconds()
			testkit.Must(b, err)
			testkit.Equal(b, "the scores agree", slices.EqualFunc(model.Values[float32](reply.Outputs[0]), want, func(x, y float32) bool { return math.Abs(float64(x-y)) <= 1e-5 }), true)
			return million / seconds
		}},
	).ratio(b, "volley", "xgboost")
}

func BenchmarkPadding(b *testing.B) {
	way := func(name string) side {
		return side{name, func() float64 {
			return 1 / timed(b, "python", "padding.py", name, rig.Binary, rig.Tool(b, "minilm/onnx/model.onnx"), b.TempDir())
		}}
	}
	takeTurns(b, "jobs/s", way("sorted"), way("arrival")).ratio(b, "sorted", "arrival")
}

//go:build real

package bench

import (
	"errors"
	"fmt"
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

// input is a file, and the model that scores it. The library's own scores lie beside the model.
type input struct {
	file, model string
	rows        int
}

func millionRows(b *testing.B) input {
	return input{data(b, "rows.parquet"), data(b, "trees300.json"), million}
}

// wantFile checks the scores in a file, or in a folder of them, and removes it.
func (in input) wantFile(b *testing.B, path string) {
	sources, err := files.Find(b.Context(), path, format.IsTable)
	testkit.Must(b, err)
	want, missing := floats(b, filepath.Base(in.model)+".f32"), in.rows
	for _, source := range sources {
		reader, err := format.Open(source, format.ReadOptions{})
		testkit.Must(b, err)
		for chunk, err := reader.Next(); !errors.Is(err, io.EOF); chunk, err = reader.Next() {
			testkit.Must(b, err)
			wantScores(b, chunk.Batch, want)
			missing -= chunk.Rows
		}
		reader.Close()
	}
	testkit.Equal(b, "rows that are missing", missing, 0)
	testkit.Must(b, os.RemoveAll(path))
}

// score times the whole command, from its start to its exit. The program is a worker, with what comes before it.
func (in input) score(b *testing.B, program ...string) (seconds, peakMB float64) {
	output := filepath.Join(b.TempDir(), "out.parquet")
	args := slices.Concat(program[1:], []string{"score", in.file, "--model", in.model, "-o", output})
	began := time.Now()
	p := rig.Start(b, rig.Command(program[0], args...))
	peaks := make(chan float64)
	go func() { peaks <- watchPeak(p) }()
	status := p.Exit()
	seconds = time.Since(began).Seconds()
	peakMB = <-peaks
	testkit.Equal(b, "exit status", status, 0)
	in.wantFile(b, output)
	return seconds, peakMB
}

// watchPeak looks seldom, as it takes its time from the same cores.
func watchPeak(p *rig.Process) (peakMB float64) {
	for ; !p.Ended(); time.Sleep(50 * time.Millisecond) {
		peakMB = max(peakMB, p.PeakMB())
	}
	return peakMB
}

// side measures rows a second.
func (in input) side(b *testing.B, name string, program ...string) side {
	var peaks []float64
	return side{name, func() float64 {
		seconds, peak := in.score(b, program...)
		if peaks = append(peaks, peak); len(peaks) == *rounds {
			fmt.Printf("  %-28s memory: %.0f MB at the peak\n", name, median(peaks))
		}
		return float64(in.rows) / seconds
	}}
}

// peer runs a script in the Python environment of that name.
func (in input) peer(b *testing.B, name, python, script string) side {
	return side{name, func() float64 {
		output := filepath.Join(b.TempDir(), "out.parquet")
		defer in.wantFile(b, output)
		return float64(in.rows) / timed(b, python, script, name, in.model, in.file, output)
	}}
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
	in := millionRows(b)
	all := takeTurns(b, "rows/s",
		in.peer(b, "pyarrow", "python", "peers.py"), in.peer(b, "ray", "ray", "peers.py"), in.side(b, "worker", rig.Binary))
	all.ratio(b, "worker", "pyarrow")
	all.ratio(b, "worker", "ray")
}

func BenchmarkTreeEngine(b *testing.B) {
	m, err := xgboost.Load(testkit.ReadFile(b, data(b, "trees300.json")), "")
	testkit.Must(b, err)
	input, want := model.NewTensor("features", floats(b, "rows.f32"), million, 30), floats(b, "trees300.json.f32")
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

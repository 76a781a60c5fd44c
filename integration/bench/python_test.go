//go:build real

package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/testkit"
)

func pipelineOn(b *testing.B, model string) input {
	in := tableOf(b, "mixed2.parquet", model, 2*million)
	makeFiles(b, "python", "make_pipelines.py")
	return in
}

// scoreInPython takes the summary's seconds, which leave out the start of the first process, but not of the others.
func (in input) scoreInPython(b *testing.B) (seconds, peakMB float64) {
	output := filepath.Join(b.TempDir(), "out.parquet")
	var printed testkit.Buffer
	command := rig.Worker("score", in.file, "--model", in.model, "--python", rig.Tool(b, "python"),
		"--json", "-o", output)
	command.Stdout = &printed
	p := rig.Start(b, command)
	for ; !p.Ended(); time.Sleep(200 * time.Millisecond) {
		peakMB = max(peakMB, p.PeakMB()+p.ChildrenPeakMB())
	}
	testkit.Equal(b, "exit status", p.Exit(), 0)
	var summary struct{ Seconds float64 }
	testkit.Must(b, json.Unmarshal([]byte(printed.String()), &summary))
	in.wantFile(b, output)
	return summary.Seconds, peakMB
}

// BenchmarkPipeline also gives the peak of all processes together.
func BenchmarkPipeline(b *testing.B) {
	for _, model := range []string{"boosted", "lightgbm", "xgboost", "linear", "forest", "own"} {
		b.Run(model, func(b *testing.B) {
			in := pipelineOn(b, model+".joblib")
			var most float64
			takeTurns(b, "rows/s", in.peer(b, "joblib", "python", "with_joblib.py"), side{"worker", func() float64 {
				seconds, peak := in.scoreInPython(b)
				most = max(most, peak)
				return float64(in.rows) / seconds
			}}).ratio(b, "worker", "joblib")
			b.ReportMetric(most, "peak-MB")
		})
	}
}

// BenchmarkPipelineBesideBooster gives the same one-row messages to a Pipeline and to LightGBM's own file.
func BenchmarkPipelineBesideBooster(b *testing.B) {
	pipeline := pipelineOn(b, "lightgbm.joblib").model
	scoring := func(name, model string, flags ...string) side {
		messages := load{payloads: payloads(b, "mixed.bin"), count: 100_000, rows: 1}
		messages.scores = floats(b, filepath.Base(model)+".f32")
		return messages.side(b, name, worker(append(flags, "--model", model)...))
	}
	takeTurns(b, "rows/s", scoring("booster", data(b, "mixed.txt")), scoring("pipeline", pipeline, "--python", rig.Tool(b, "python"))).
		ratio(b, "pipeline", "booster")
}

// BenchmarkPipelineOneRow has the same file behind MLServer, called once for each message.
func BenchmarkPipelineOneRow(b *testing.B) {
	server := rig.MLServer(b, "mlserver")
	file := filepath.Join(server.Folder, "sklearn", "model.joblib")
	rig.PythonIn(b, "mlserver", filepath.Join("py", "make_served.py"), file, dataFolder())
	messages := func(count int) load {
		return load{payloads: payloads(b, "served.bin"), count: count, rows: 1, scores: floats(b, "served.f32")}
	}
	served := worker("--model", "grpc://"+server.GRPC+"/sklearn", "--features", "amount,visits,city", "--outputs", "predict_proba",
		"--add", "probabilities", "--max-batch-size", "1", "--concurrency", "4")
	here := worker("--model", file, "--python", rig.Tool(b, "mlserver"), "--features", "amount,visits,city", "--add", "probabilities")
	takeTurns(b, "rows/s", messages(1000).side(b, "mlserver", served), messages(100_000).side(b, "worker", here)).
		ratio(b, "worker", "mlserver")
}

// BenchmarkContributions sets the whole command beside the library's call alone. Both use every core.
func BenchmarkContributions(b *testing.B) {
	const rows = 10_000
	for library, model := range map[string]string{"xgboost": "mixed.json", "lightgbm": "mixed.txt"} {
		b.Run(library, func(b *testing.B) {
			in, sample := tableOf(b, "mixed.parquet", model, rows), data(b, "sample.parquet")
			rig.Python(b, "-c", fmt.Sprintf("import pandas; pandas.read_parquet(%q)[:%d].to_parquet(%q)", in.file, rows, sample))
			output := filepath.Join(b.TempDir(), "out.arrows")
			takeTurns(b, "rows/s", side{library, func() float64 {
				return rows / timed(b, "python", "contributions.py", library, in.model, sample, data(b, "contributions.f32"))
			}}, side{"worker", func() float64 {
				began := time.Now()
				rig.Succeed(b, "score", sample, "--model", in.model, "--add", "contributions", "-o", output)
				return rows / time.Since(began).Seconds()
			}}).ratio(b, "worker", library)
			b.ReportMetric(largestDifference(b, output, floats(b, "contributions.f32")), "largest-difference")
		})
	}
}

func largestDifference(b *testing.B, output string, want []float32) (largest float64) {
	data, err := os.ReadFile(output)
	testkit.Must(b, err)
	result, err := ipc.ParseOwn(data)
	testkit.Must(b, err)
	for _, batch := range result.Batches {
		values := &batch.Columns[2].Children[0]
		for i := range values.Len {
			largest = max(largest, math.Abs(values.Float(i)-float64(want[i])))
		}
		want = want[values.Len:]
	}
	testkit.Equal(b, "all are within 1e-4", len(want) == 0 && largest <= 1e-4, true)
	return largest
}

//go:build real

package real

import (
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestScoresEqualXGBoostsForEveryObjective(t *testing.T) {
	t.Parallel()
	script(t, "xgboost_parity.py", t.TempDir())
}

func TestMessagesOfMixedSizesFromPyarrowAndPolars(t *testing.T) {
	t.Parallel()
	_, url := rig.StartEmbedded(t, "--model", penguinModel, "--max-batch-size", "64")
	script(t, "mixed_stream.py", url)
}

func TestThePythonExamples(t *testing.T) {
	t.Parallel()
	trained := t.TempDir()
	rig.Python(t, rig.Path("examples", "train.py"), trained)
	testkit.Equal(t, "the table", testkit.ReadFile(t, filepath.Join(trained, "penguins.csv")), testkit.ReadFile(t, penguins))
	_, url := rig.StartEmbedded(t, "--model", filepath.Join(trained, "penguins.json"))
	rig.Python(t, rig.Path("examples", "producer.py"), url)
	lines := testkit.WriteFile(t, "lines.jsonl", rig.Python(t, rig.Path("examples", "reader.py"), url))
	script(t, "penguins.py", "check", lines)
}

func TestEverySampleStreamPassesThroughAsKeptColumns(t *testing.T) {
	t.Parallel()
	data, folder := testData(t), t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	// A setting for the feature keeps a stream's only list from standing in for it.
	config := testkit.WriteFile(t, "volley.yaml", "inputs: {volley_x: {nulls: nan}}")
	_, url := rig.StartEmbedded(t, "--model", filepath.Join(folder, "m.json"), "--config", config)
	script(t, "kept_columns.py", "streams", data, url)
}

// wantAllSettled sends payloads to a worker that may take 1 GB.
func wantAllSettled(t *testing.T, payloads [][]byte) {
	t.Helper()
	js, folder := natstest.Start(t), t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	worker := rig.Start(t, rig.Command("sh", "-c", `ulimit -d 976562 && exec "$@"`, "sh", rig.Binary, "run", "--model", filepath.Join(folder, "m.json"), "--nats", js.URL))
	worker.Await(t, `"scoring"`)
	js.Send("volley.m.in", payloads...)
	js.AwaitAcks("m")
	settled, results := map[string]bool{}, js.All("volley.m.out")
	for _, msg := range append(js.All("volley.m.dead"), results...) {
		settled[msg.Headers().Get("Volley-Source")] = true
	}
	testkit.Equal(t, "messages with a result or a dead letter", len(settled), len(payloads))
	if t.Logf("%d messages, %d results, peak %.0f MB", len(payloads), len(results), worker.PeakMB()); worker.PeakMB() > 256 {
		t.Error("past 256 MB")
	}
	worker.Terminate(t)
}

func TestNoDamagedFileKillsTheWorker(t *testing.T) {
	t.Parallel()
	var payloads [][]byte
	for _, path := range testkit.DataFiles(t, "arrow-damaged/*.arrow*", "arrow-damaged/*.parquet") {
		payloads = append(payloads, testkit.ReadFile(t, path))
	}
	wantAllSettled(t, payloads)
}

func TestThousandsOfCutAndChangedMessagesAreSettled(t *testing.T) {
	t.Parallel()
	folder, random := t.TempDir(), testkit.Random()
	script(t, "kept_columns.py", "featured", testData(t), folder)
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	payloads := make([][]byte, 8000)
	for i := range payloads {
		data := testkit.ReadFile(t, paths[i%len(paths)])
		if random.IntN(4) == 0 {
			data = data[:1+random.IntN(len(data))]
		} else {
			for range 1 + random.IntN(3) {
				data[random.IntN(len(data))] = []byte{0, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(5)]
			}
		}
		payloads[i] = data
	}
	wantAllSettled(t, payloads)
}

func TestParquetOfEachWriterKeepsItsValuesAndTypes(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	script(t, "parquet_writers.py", folder)
}

func TestEverySampleFileIsReadWithPyarrowsValues(t *testing.T) {
	t.Parallel()
	data, folder := testData(t), t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	script(t, "sample_files.py", data, folder)
}

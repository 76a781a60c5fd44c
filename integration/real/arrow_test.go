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

func TestNoDamagedFileKillsTheWorker(t *testing.T) {
	t.Parallel()
	damaged, folder := testkit.DataFiles(t, "arrow-damaged/*.arrow*", "arrow-damaged/*.parquet"), t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	worker, url := rig.StartEmbedded(t, "--model", filepath.Join(folder, "m.json"))
	js := natstest.Connect(t, url)
	for _, path := range damaged {
		js.Send("volley.m.in", testkit.ReadFile(t, path))
	}
	js.AwaitAcks("m")
	settled := map[string]bool{}
	for _, msg := range append(js.All("volley.m.out"), js.All("volley.m.dead")...) {
		settled[msg.Headers().Get("Volley-Source")] = true
	}
	testkit.Equal(t, "messages with a result or a dead letter", len(settled), len(damaged))
	t.Logf("%d files, peak %.0f MB", len(damaged), worker.PeakMB())
	if worker.PeakMB() > 256 {
		t.Error("past 256 MB")
	}
	worker.Terminate(t)
}

func TestEverySampleFileIsReadWithPyarrowsValuesOrRefused(t *testing.T) {
	t.Parallel()
	data, folder := testData(t), t.TempDir()
	script(t, "kept_columns.py", "model", folder)
	script(t, "sample_files.py", data, folder)
}

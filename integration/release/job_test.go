package release

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// layOut puts a job's inputs in a folder. Their names and times are part of its identity.
func layOut(t *testing.T, folder string) {
	stamp := time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, path := range []string{penguins, penguinModel} {
		copied := filepath.Join(folder, filepath.Base(path))
		testkit.Must(t, os.WriteFile(copied, testkit.ReadFile(t, path), 0o600))
		testkit.Must(t, os.Chtimes(copied, stamp, stamp))
	}
}

func TestHalfDoneJobsGoOn(t *testing.T) { inEachRelease(t, halfDoneJobsGoOn) }

func halfDoneJobsGoOn(t *testing.T, release string) {
	header, _, _ := strings.Cut(string(testkit.ReadFile(t, penguins)), "\n")
	// The job is stopped by a limit on the size of a file, in blocks of 512 bytes.
	limits := map[string]string{"out.csv": "30", "out.jsonl.gz": "12", "out.parquet": "18", "out.arrow": "40"}
	for output, limit := range limits {
		t.Run(output, func(t *testing.T) {
			t.Parallel()
			args := []string{
				"score", "penguins.csv", "--model", "penguins.json", "--keep", header, "--rename", "prediction=old",
				"--max-batch-size", "16", "--json", "-o", output,
			}
			folder := stored(t, release, "job-"+output, func(folder string) {
				layOut(t, folder)
				script := []string{"-c", `ulimit -f "$0" && exec "$@"`, limit, string(theRelease(t))}
				command := rig.Command("sh", append(script, args...)...)
				command.Dir = folder
				rig.Run(t, command).Want(t, 1, "The work so far is kept")
				remove := func(name string) error { return os.Remove(filepath.Join(folder, name)) }
				testkit.Must(t, errors.Join(remove("penguins.csv"), remove("penguins.json")))
			})
			layOut(t, folder)
			command := rig.Worker(args...)
			command.Dir = folder
			var summary struct{ Rows, Scored, Resumed int }
			testkit.Must(t, json.Unmarshal([]byte(rig.Run(t, command).Want(t, 0, "resuming").Stdout), &summary))
			if summary.Rows != 344 || summary.Scored != 344 || summary.Resumed == 0 || summary.Resumed == 344 {
				t.Fatalf("the summary is %+v", summary)
			}

			// The kept features, scored again, and the scores beside them are both XGBoost's.
			again := today().succeed(t, "score", filepath.Join(folder, output), "--model", penguinModel,
				"--keep", "id,old", "--format", "jsonl")
			wantPenguins(t, again, 344)
			for line := range strings.Lines(again) {
				var row struct{ Old, Prediction json.RawMessage }
				testkit.Must(t, json.Unmarshal([]byte(line), &row))
				testkit.Equal(t, "the job's scores", strings.Trim(string(row.Old), `"`), string(row.Prediction))
			}
		})
	}
}

// These tests hold today's worker to what the last release promised: its names,
// the commands and examples of its manual, and all that users stored with it.
//
// The files in testdata were written by the release's own binary. To write them
// again, run integration/install.sh release, and then these tests with -record.
// The tests under the tag "real" run that binary themselves.
package release

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// released is the commit of the release. integration/install.sh names it too.
const released = "804fe27"

// inEachRelease runs a test on what each release has stored, as all of it has to open.
func inEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for _, release := range []string{"c7757f7", released} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

var record = flag.Bool("record", false, "have the release's binary write the files in testdata again")

var penguins, penguinModel = rig.Path("examples", "penguins.csv"), rig.Path("examples", "penguins.json")

func TestMain(m *testing.M) { rig.Main(m, 4) }

// binary is the path of a worker: today's, or the release's.
type binary string

func today() binary { return binary(rig.Binary) }

func theRelease(t *testing.T) binary { return binary(rig.Tool(t, "release/worker")) }

func (b binary) succeed(t *testing.T, args ...string) string {
	t.Helper()
	return rig.Run(t, rig.Command(string(b), args...)).Want(t, 0).Stdout
}

// startRun starts worker run, and waits until it reads its input.
func (b binary) startRun(t *testing.T, args ...string) *rig.Process {
	t.Helper()
	worker := rig.Start(t, rig.Command(string(b), append([]string{"run"}, args...)...))
	worker.Await(t, `"scoring"`)
	return worker
}

// stored returns a folder with a copy of what a release stored. With -record,
// it first has store fill an empty folder.
func stored(t *testing.T, release, name string, store func(folder string)) string {
	t.Helper()
	path := filepath.Join("testdata", release, name+".zip")
	if *record && release == released {
		folder := t.TempDir()
		store(folder)
		pack(t, folder, path)
	}
	archive, err := zip.OpenReader(path)
	testkit.Must(t, err)
	folder := t.TempDir()
	testkit.Must(t, errors.Join(os.CopyFS(folder, archive), archive.Close()))
	return folder
}

func pack(t *testing.T, folder, path string) {
	file, err := os.Create(path)
	testkit.Must(t, err)
	archive := zip.NewWriter(file)
	testkit.Must(t, errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close()))
}

// somePenguins writes a file of those with the ids first to last.
func somePenguins(t *testing.T, first, last int, replacements ...string) string {
	lines := strings.SplitAfter(string(testkit.ReadFile(t, penguins)), "\n")
	rows := strings.NewReplacer(replacements...).Replace(strings.Join(lines[first:last+1], ""))
	return testkit.WriteFile(t, "some.csv", lines[0]+rows)
}

// wantPenguins checks JSON Lines against XGBoost's scores. Each id from 1 to count
// has to be there once.
func wantPenguins(t *testing.T, lines string, count int) {
	t.Helper()
	var want [][]float64
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, "../testdata/penguin_scores.json"), &want))
	seen := map[int]bool{}
	for line := range strings.Lines(lines) {
		var row struct {
			ID         int `json:",string"`
			Prediction []float64
			Error      string `json:"_error"`
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		if row.Error != "" {
			continue
		}
		for class, score := range want[row.ID-1] {
			if seen[row.ID] || row.ID > count || !(math.Abs(row.Prediction[class]-score) <= 1e-5) {
				t.Fatalf("%s is a repeat, or is not XGBoost's %v", line, want[row.ID-1])
			}
		}
		seen[row.ID] = true
	}
	testkit.Equal(t, "penguins", len(seen), count)
}

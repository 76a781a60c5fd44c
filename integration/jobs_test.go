package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

const jobRows = 40_000

// numbersFile has a column x that counts from first on.
func numbersFile(t *testing.T, first int) string {
	var text strings.Builder
	text.WriteString("id,x\n")
	for x := first; x < first+jobRows; x++ {
		fmt.Fprintf(&text, "%d,%d\n", x, x)
	}
	return testkit.WriteFile(t, "in.csv", text.String())
}

func wantDoubled(t *testing.T, text string, first int) {
	t.Helper()
	rows := readCSV(t, text)[1:]
	testkit.Equal(t, "rows", len(rows), jobRows)
	for i, row := range rows {
		testkit.Equal(t, "row", row, []string{fmt.Sprint(first + i), fmt.Sprint(2 * (first + i)), ""})
	}
}

// killAt70 leaves a job that is 70% scored.
func killAt70(t *testing.T, model *rig.FaultyModel, args []string) {
	t.Helper()
	model.Rows.Store(0)
	model.AwayAt.Store(jobRows * 7 / 10)
	model.Refused.Store(0)
	job := rig.Start(t, rig.Worker(append(args, "--concurrency", "1")...))
	job.Until(t, "the job is stuck at 70%", func() bool { return model.Refused.Load() > 5 })
	job.Kill()
	model.AwayAt.Store(0)
	model.Rows.Store(0)
}

func TestAKilledJobGoesOnAndWritesTheSameBytes(t *testing.T) {
	t.Parallel()
	input, model := numbersFile(t, 0), rig.StartFaultyModel(t)
	for _, name := range []string{"out.csv", "out.jsonl.gz", "out.parquet", "out.arrow"} {
		whole, resumed := filepath.Join(t.TempDir(), name), filepath.Join(t.TempDir(), name)
		rig.Succeed(t, "score", input, "--model", model.Ref, "-o", whole)
		args := []string{"score", input, "--model", model.Ref, "-o", resumed}
		killAt70(t, model, args)
		if _, err := os.Stat(resumed); err == nil {
			t.Fatal("the output is there before it is complete")
		}
		rig.Succeed(t, args...)
		if t.Logf("%s: the second run scored %d%%", name, 100*model.Rows.Load()/jobRows); model.Rows.Load() > jobRows*4/10 {
			t.Fail()
		}
		testkit.Equal(t, name, testkit.ReadFile(t, resumed), testkit.ReadFile(t, whole))
	}
}

func TestAChangeIsNeverMixedWithOldResults(t *testing.T) {
	t.Parallel()
	input, model, output := numbersFile(t, 0), rig.StartFaultyModel(t), filepath.Join(t.TempDir(), "out.csv")
	args := []string{"score", input, "--model", model.Ref, "-o", output}
	killAt70(t, model, args)
	testkit.Must(t, os.Rename(numbersFile(t, 5), input))
	rig.Run(t, rig.Worker(args...)).Want(t, 0, "starting afresh: the input has changed")
	wantDoubled(t, string(testkit.ReadFile(t, output)), 5)

	killAt70(t, model, args)
	rig.Run(t, rig.Worker(append(args, "--rename", "y=z")...)).Want(t, 0, "starting afresh: the model or the settings have changed")
	testkit.Equal(t, "rows scored", model.Rows.Load(), jobRows)
}

func TestTwoJobsShareRunningWorkers(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	for range 2 {
		rig.StartRun(t, "--model", model.Ref, "--nats", js.URL)
	}
	var outcomes [2]rig.Outcome
	var jobs sync.WaitGroup
	for i := range outcomes {
		command := rig.Worker("score", numbersFile(t, i*jobRows), "--nats", js.URL)
		jobs.Go(func() { outcomes[i] = rig.Run(t, command) })
	}
	jobs.Wait()
	for i, outcome := range outcomes {
		wantDoubled(t, outcome.Want(t, 0).Stdout, i*jobRows)
	}
}

func TestScoreGivesUpOnAModelThatFailsOnEverything(t *testing.T) {
	t.Parallel()
	model := rig.StartFaultyModel(t)
	for fault, want := range map[rig.Fault]string{rig.Errors: "--give-up-after", rig.Away: "unavailable"} {
		model.Set(fault)
		rig.Run(t, rig.Worker("score", numbersFile(t, 0), "--model", model.Ref, "--give-up-after", "200ms")).Want(t, 1, want)
	}
}

func TestFoldersGlobsAndTheSummary(t *testing.T) {
	t.Parallel()
	folder, model := t.TempDir(), rig.StartFaultyModel(t)
	put(t, "x,note\n1,=1+1\n,-5\n", folder, "day=1", "a.csv")
	put(t, "note\tx\n+44 20\t3\n@a\t-4\n", folder, "day=a%2Fb", "b.tsv")
	put(t, "not a table", folder, "_temporary", "c.csv")
	output := filepath.Join(t.TempDir(), "out.csv")
	for _, input := range []string{folder, filepath.Join(folder, "day=*", "*sv")} {
		var summary struct {
			Rows, Scored, Failed int
			Escaped              int `json:"escaped_cells"`
			Errors               []struct{ Rows int }
			Nulls                map[string]int
		}
		testkit.Must(t, json.Unmarshal([]byte(rig.Succeed(t, "score", input, "--model", model.Ref, "-o", output, "--json", "--max-failed", "2")), &summary))
		testkit.Equal(t, "summary", fmt.Sprint(summary), "{4 2 2 2 [{1} {1}] map[x:1]}")
		var kept []string
		for _, row := range readCSV(t, string(testkit.ReadFile(t, output))) {
			kept = append(kept, strings.Join(row[:3], "|"))
		}
		testkit.Equal(t, "rows", kept, []string{"note|day|y", "'=1+1|1|2", "-5|1|", "+44 20|a/b|6", "'@a|a/b|"})
	}
	testkit.WantText(t, rig.Succeed(t, "score", folder, "--model", model.Ref, "--max-failed", "2", "--raw-formulas"), "\n=1+1,")
}

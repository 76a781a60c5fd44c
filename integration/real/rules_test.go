//go:build real

package real

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// event has its own number n. It fails for good, or until --fill mends it, or has the score 2n.
type event struct {
	Key  string `json:"key"`
	N    int    `json:"n"`
	X    any    `json:"x"`
	Note string `json:"note,omitempty"`
}

// storedRow is what a sink has of one.
type storedRow struct {
	Key, Note string
	N, Y      int
}

// history is the oracle: each good row by its number, and each key's newest.
type history struct {
	events []event
	good   map[int]storedRow
	newest map[string]storedRow
}

func newHistory(random *rand.Rand, count int) history {
	h := history{good: map[int]storedRow{}, newest: map[string]storedRow{}}
	for n := range count {
		e := event{Key: fmt.Sprint("k", random.IntN(count/8)), N: n, X: n}
		if n == 0 || random.IntN(2) == 0 {
			e.Note = fmt.Sprint("note ", n)
		}
		row := storedRow{e.Key, e.Note, n, 2 * n}
		switch fate := random.IntN(10); {
		case n > 0 && fate == 0:
			e.X = "oops"
		case n > 0 && fate < 3:
			e.X = nil
			row.Y = 0
		}
		h.events = append(h.events, e)
		if e.X != "oops" {
			h.good[n] = row
			h.newest[e.Key] = row
		}
	}
	return h
}

func asLines(events []event) (text []byte) {
	for _, e := range events {
		line, _ := json.Marshal(e)
		text = append(append(text, line...), '\n')
	}
	return text
}

// scored leaves out the rows that have failed.
func (d destination) scored(t *testing.T) (rows []storedRow) {
	for line := range strings.Lines(d.lines()) {
		if row := gjson.Parse(line); row.Get("_error").Type == gjson.Null {
			rows = append(rows, storedRow{row.Get("key").Str, row.Get("note").Str, int(row.Get("n").Int()), int(row.Get("y").Int())})
		}
	}
	return rows
}

func (h history) check(t *testing.T, name string, d destination) {
	rows, want := d.scored(t), slices.Collect(maps.Values(h.good))
	byNumber := func(a, b storedRow) int { return a.N - b.N }
	slices.SortFunc(rows, byNumber)
	switch d.repeats {
	case newestWins:
		want = slices.Collect(maps.Values(h.newest))
	case storedAgain:
		rows = slices.Compact(rows)
	}
	slices.SortFunc(want, byNumber)
	for i := range min(len(rows), len(want)) {
		testkit.Equal(t, name, rows[i], want[i])
	}
	testkit.Equal(t, name+": rows", len(rows), len(want))
}

// wholeLines drops the half of one that a killed process leaves.
type wholeLines struct {
	to   io.Writer
	rest []byte
}

func (w *wholeLines) Write(p []byte) (int, error) {
	w.rest = append(w.rest, p...)
	end := bytes.LastIndexByte(w.rest, '\n') + 1
	_, err := w.to.Write(w.rest[:end])
	w.rest = w.rest[end:]
	return len(p), err
}

// withAll opens every sink that the command takes.
func withAll(t *testing.T, js natstest.Client, args ...string) (all map[string]destination, command func(...string) *exec.Cmd) {
	all, folder := map[string]destination{}, t.TempDir()
	var env []string
	for name, open := range destinations {
		if name != "JetStream" || args[0] == "run" {
			all[name] = open(t, js)
			args = append(args, all[name].flags...)
			env = append(env, all[name].env...)
		}
	}
	return all, func(more ...string) *exec.Cmd {
		c := rig.Worker(slices.Concat(args, more)...)
		c.Env = append(c.Env, env...)
		c.Dir = folder
		c.Stdout = &wholeLines{to: all["stdout"].stdout}
		return c
	}
}

func TestEverySinkKeepsTheRulesUnderKillsReplaysAndReordering(t *testing.T) {
	t.Parallel()
	random := testkit.Random()
	h, js, model := newHistory(random, 3000), natstest.Start(t), rig.StartFaultyModel(t)
	all, command := withAll(t, js, "run", "--model", model.Ref, "--nats", js.URL, "--ack-wait", "2s", "--max-batch-size", "8", "--drain-timeout", "100ms")
	start := func(more ...string) *rig.Process {
		worker := rig.Start(t, command(more...))
		worker.Await(t, `"scoring"`)
		return worker
	}
	// The first event has all keys, and so makes the table.
	workers := []*rig.Process{start(), start(), start()}
	js.Send("volley.m.in", asLines(h.events[:1]))
	js.AwaitAcks("m")
	disturb := func(more ...string) {
		at := random.IntN(len(workers))
		time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
		if random.IntN(3) == 0 {
			workers[at].Terminate(t)
		}
		workers[at].Kill()
		workers[at] = start(more...)
	}
	for round, rest := 0, h.events[1:]; len(rest) > 0; round++ {
		for range 60 {
			rows := min(1+random.IntN(7), len(rest))
			if rows > 0 {
				js.Send("volley.m.in", asLines(rest[:rows]))
			}
			rest = rest[rows:]
		}
		if round == 4 {
			// The other sinks store what then comes again.
			all["PostgreSQL"].down()
		}
		disturb()
		if round == 6 {
			all["PostgreSQL"].up()
		}
	}
	js.AwaitAcks("m")

	for at, worker := range workers {
		worker.Terminate(t)
		workers[at] = start("--fill", "x=0")
	}
	rig.Succeed(t, "dead-letters", "replay", "--nats", js.URL)
	disturb("--fill", "x=0")
	js.AwaitAcks("m")
	for name, d := range all {
		h.check(t, name, d)
	}
}

func TestEverySinkTakesAJobWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	random := testkit.Random()
	h, js, model := newHistory(random, 6000), natstest.Start(t), rig.StartFaultyModel(t)
	input := testkit.WriteFile(t, "in.jsonl", string(asLines(h.events)))
	all, command := withAll(t, js, "score", input, "--model", model.Ref, "--nats", js.URL, "--fill", "x=0")
	failed := rig.Start(t, command())
	testkit.Equal(t, "exit status", failed.Exit(), 3)
	testkit.WantText(t, failed.Log.String(), "no sink was changed")
	for name, d := range all {
		testkit.Equal(t, name, d.lines(), "")
	}

	// Each run is killed later than the one before, until one has finished.
	for wait := 20 * time.Millisecond; ; wait += wait / 3 {
		job := rig.Start(t, command("--max-failed", "20%"))
		job.Await(t, "resuming")
		time.Sleep(wait)
		job.Kill()
		rows := len(all["PostgreSQL"].scored(t))
		testkit.Equal(t, "the table has all rows or none", rows == 0 || rows == len(h.newest), true)
		if left, _ := filepath.Glob(filepath.Join(job.Dir, ".sinks-*", "state.json")); left == nil {
			break
		}
	}
	for name, d := range all {
		h.check(t, name, d)
	}
	testkit.Equal(t, "few rows were scored twice", model.Rows.Load() < int64(len(h.events))*3/2, true)
}

func TestATableOfTheUsersOwn(t *testing.T) {
	t.Parallel()
	server, js, model := rig.StartPostgres(t), natstest.Start(t), rig.StartFaultyModel(t)
	server.Query(t, `CREATE TABLE s (serial serial PRIMARY KEY, id int UNIQUE, y int CHECK (y < 100), note text DEFAULT 'none',
		twice int GENERATED ALWAYS AS (2 * y) STORED)`)
	rows := func() []string {
		return server.Query(t, "SELECT concat_ws(' ', serial, id, y, note, twice) FROM s ORDER BY id")
	}
	flags := []string{"--model", model.Ref, "--sink", server.URL + "&table=s&key=id"}
	run := func(args ...string) rig.Outcome {
		command := rig.Worker(append(args, flags...)...)
		command.Dir = t.TempDir()
		return rig.Run(t, command)
	}
	run("score", testkit.WriteFile(t, "a.csv", "id,x,note\n1,1,old\n1,2,new\n")).Want(t, 0)
	run("score", testkit.WriteFile(t, "b.csv", "id,x\n1,3\n2,50\n")).Want(t, 3, "row 2: a sink refuses", "no sink was changed")
	testkit.Equal(t, "after the jobs", rows(), []string{"1 1 4 new 8"})

	js.Covering("volley.m.in")
	js.Send("volley.m.in", []byte(`{"id":1,"x":5}`))
	refusal := run("run", "--nats", js.URL, "--until-idle").Want(t, 1, "cannot tell").Stderr
	server.Query(t, refusal[strings.Index(refusal, "ALTER TABLE"):])
	run("run", "--nats", js.URL, "--until-idle").Want(t, 0)
	testkit.Equal(t, "after the stream", rows(), []string{"1 1 10 none 20"})
}

func TestEventsWithOptionalKeysReadAsOneTable(t *testing.T) {
	t.Parallel()
	js, model, folder := natstest.Start(t), rig.StartFaultyModel(t), t.TempDir()
	js.Covering("volley.m.in")
	for _, events := range [][]string{{`"a":1`, `"b":null`}, {`"a":1.5`, `"c":7`}, {`"b":"text"`, `"c":"seven"`}} {
		for _, keys := range events {
			js.Send("volley.m.in", []byte(`{"x":1,`+keys+`}`))
		}
		rig.Succeed(t, "run", "--model", model.Ref, "--nats", js.URL, "--until-idle", "--sink", "parquet:"+folder)
	}
	const script = `
import sys, duckdb, polars, pyarrow.parquet
folder, files = sys.argv[1], sys.argv[1] + "/*.parquet"
for table in pyarrow.parquet.read_table(folder), duckdb.read_parquet(files, union_by_name=True).to_arrow_table():
    print([sorted(table[name].drop_null().to_pylist()) for name in "abc"])
print(len(polars.read_parquet(folder, columns=["y"], missing_columns="insert")))`
	want := strings.Repeat("[[1.0, 1.5], ['text'], ['7', 'seven']]\n", 2) + "6\n"
	testkit.Equal(t, "what they read", rig.Python(t, "-c", script, folder), want)
}

func TestAFunctionsVersionCoversWhatItLoads(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	write := func(name, content string) {
		testkit.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	write("in.csv", "x\n1\n")
	write("score.py", `
from pathlib import Path
import helper, xgboost
factor = float((Path(__file__).parent / "factor.txt").read_text())
booster = xgboost.Booster(model_file="trees.json")
with open("starts.log", "a") as log:
    log.write("started")
def score(frame):
    return frame.x * factor + helper.SHIFT
`)
	trees := string(testkit.ReadFile(t, rig.Path("examples/penguins.json")))
	contents := map[string]string{"factor.txt": "1", "helper.py": "SHIFT = 0", "trees.json": trees}
	version := func() string {
		for name, content := range contents {
			write(name, content)
		}
		command := rig.Worker("score", "in.csv", "--model", "python:score.py:score", "--features", "x", "--add", "version",
			"--format", "jsonl", "--python", rig.Tool(t, "python"))
		command.Dir = folder
		return gjson.Get(rig.Run(t, command).Want(t, 0).Stdout, "_model_version").Str
	}
	versions := map[string]bool{version(): true, version(): true}
	for name, content := range map[string]string{"factor.txt": "2", "helper.py": "SHIFT = 10", "trees.json": trees + " "} {
		contents[name] = content
		versions[version()] = true
	}
	testkit.Equal(t, "versions", len(versions), 4)
}

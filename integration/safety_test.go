package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestAJobThatFailsItsGateReplacesNothingAndALooserOnePaysNothing(t *testing.T) {
	t.Parallel()
	model := rig.StartFaultyModel(t)
	for _, sinks := range [][]string{nil, {"--sink", "parquet:table"}} {
		folder := t.TempDir()
		score := func(rows string, more ...string) rig.Outcome {
			if rows != "" {
				put(t, rows, folder, "in.csv")
			}
			command := rig.Worker(slices.Concat([]string{"score", "in.csv", "--model", model.Ref, "-o", "out.v1.csv"}, sinks, more)...)
			command.Dir = folder
			return rig.Run(t, command)
		}
		state := func() string {
			files, _ := filepath.Glob(filepath.Join(folder, "table", "*.parquet"))
			_, missing := os.Stat(filepath.Join(folder, "out.v1.failed.csv"))
			return fmt.Sprint(len(readCSV(t, string(testkit.ReadFile(t, filepath.Join(folder, "out.v1.csv")))))-1, len(files), missing == nil)
		}
		score("id,x\n1,1\n").Want(t, 0)
		score("id,x\n1,2\n2,\n3,4\n").Want(t, 3, "1 of 3 rows failed", "out.v1.failed.csv")
		testkit.Equal(t, "rows, files and the failed one", state(), fmt.Sprint(1, len(sinks)/2, true))

		model.Rows.Store(0)
		score("", "--max-failed", "1").Want(t, 0, "3 of them were done by an earlier run")
		testkit.Equal(t, "rows, files and the failed one", state(), fmt.Sprint(3, len(sinks), false))
		testkit.Equal(t, "rows that were tried to tell the model", model.Rows.Load(), 2)
	}
}

func TestAJobWithASinkGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	model, folder := rig.StartFaultyModel(t), t.TempDir()
	args := []string{"score", numbersFile(t, 0), "--model", model.Ref, "--sink", "parquet:" + folder, "-o", filepath.Join(t.TempDir(), "out.csv")}
	killAt70(t, model, args)
	files, _ := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Equal(t, "files so far", len(files), 0)
	rig.Succeed(t, args...)
	testkit.Equal(t, "it has scored little again", model.Rows.Load() < jobRows*4/10, true)
	wantDoubled(t, string(testkit.ReadFile(t, args[len(args)-1])), 0)
	files, _ = filepath.Glob(filepath.Join(folder, "*.parquet"))
	_, lines := testkit.ReadParquet(t, files[0])
	testkit.Equal(t, "files and rows", []int{len(files), strings.Count(lines, "\n")}, []int{1, jobRows})
}

func TestAModelThatIsReplacedUnderItsNumberIsNotMixedIn(t *testing.T) {
	t.Parallel()
	folder, output := t.TempDir(), filepath.Join(t.TempDir(), "out.csv")
	args := []string{"score", testkit.WriteFile(t, "in.csv", "id,x\n1,1\n2,oops\n"), "--model", folder, "-o", output}
	put(t, rig.ConstantModel("x", 5), folder, "1", "model.txt")
	rig.Run(t, rig.Worker(args...)).Want(t, 3)
	put(t, rig.ConstantModel("x", 6), folder, "1", "model.txt")
	rig.Run(t, rig.Worker(append(args, "--max-failed", "1")...)).Want(t, 0, "starting afresh: the model has changed")
	testkit.WantText(t, string(testkit.ReadFile(t, output)), "\n1,6")
}

func TestASettingThatChangesTheOutputsChangesTheVersion(t *testing.T) {
	t.Parallel()
	versions := map[string]bool{}
	for _, flags := range [][]string{nil, {"--trees", "all"}, {"--classes", "a,b,c"}, {"--classes", "c,b,a"}} {
		args := []string{"score", rig.Path("examples/penguins.csv"), "--model", rig.Path("examples/penguins.json"), "--add", "class,version", "--format", "jsonl", "--limit", "1"}
		versions[gjson.Get(rig.Succeed(t, append(args, flags...)...), "_model_version").Str] = true
	}
	testkit.Equal(t, "versions", len(versions), 4)
}

func TestUntilIdleExitsWith3ForFailedRowsAndLostInput(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	run := func(more ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append([]string{"run", "--model", model.Ref, "--nats", js.URL, "--until-idle"}, more...)...))
	}
	js.Covering("volley.m.in")
	bad := [][]byte{[]byte(`{"x":1}`), []byte(`{"x":null}`), []byte("no message")}
	js.Send("volley.m.in", bad...)
	run("--max-failed", "1").Want(t, 3, "2 of 3 rows failed")
	js.Send("volley.m.in", bad...)
	run("--max-failed", "2").Want(t, 0)

	js.Send("volley.m.in", bad...)
	testkit.Must(t, js.Covering("volley.m.in").Purge(t.Context()))
	run("--max-failed", "100%").Want(t, 3, "sequences 7 to 9")
	rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL)).Want(t, 1, "sequences 7 to 9")
	testkit.WantText(t, rig.Succeed(t, "dead-letters", "list", "--nats", js.URL), "lost input from VOLLEY_M_IN:7")
	rig.Run(t, rig.Worker("dead-letters", "replay", "--nats", js.URL, "--error", "lost")).Want(t, 0, "replayed 0")
}

func TestTheOwnBrokerNeedsALoginBeyondLoopback(t *testing.T) {
	t.Parallel()
	model := rig.Path("examples/penguins.json")
	rig.Run(t, rig.Worker("run", "--model", model, "--broker-store", t.TempDir(), "--broker-listen", "0.0.0.0:0")).Want(t, 1, "VOLLEY_BROKER_AUTH")
	worker, url := rig.StartEmbedded(t, "--model", model, "--broker-auth", "ann:hunter2")
	rig.Run(t, rig.Worker("status", "--nats", url)).Want(t, 1, "uthorization")
	rig.Succeed(t, "status", "--nats", strings.Replace(url, "//", "//ann:hunter2@", 1))
	testkit.Equal(t, "the log has the password", strings.Contains(worker.Log.String(), "hunter2"), false)
}

func TestASecretInTheWrongPlaceIsRefusedAndNotShown(t *testing.T) {
	t.Parallel()
	const mark = "HUNTER2"
	secrets := []string{
		"postgres://ann:" + mark + "@127.0.0.1:1/db?table=t", "postgres:///db?password=" + mark, "nats://" + mark + "@127.0.0.1:1",
		"sk-proj-" + mark + strings.Repeat("a", 40), "SUA" + mark + strings.Repeat("A", 48), "-----BEGIN PRIVATE KEY-----\n" + mark,
	}
	model := rig.Path("examples/penguins.json")
	for i, place := range [][]string{
		{"run", "--output"}, {"run", "--input"}, {"run", "--name"}, {"run", "--dead-letter"}, {"run", "--shadow"}, {"run", "--send"},
		{"run", "--broker-store"}, {"run", "--timeout"}, {"run", "--config"}, {"score", "in.csv", "--output"}, {"score", "in.csv", "--limit"},
		{"score"}, {"run", "--nats-creds"}, {"run", "--model-key"}, {"run", "--keep"}, {"run", "--python"}, {"run", "--listen"}, {"check", "--model-ca"},
	} {
		command := rig.Worker(append(place, secrets[i%len(secrets)], "--model", model)...)
		command.Dir = t.TempDir()
		outcome := rig.Run(t, command).Want(t, 2)
		made, _ := os.ReadDir(command.Dir)
		if strings.Contains(outcome.Stderr+outcome.Stdout, mark) || len(made) > 0 {
			t.Errorf("%v has made %v, and says: %s", place, made, outcome.Stderr)
		}
	}
}

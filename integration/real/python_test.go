//go:build real

package real

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/backend"
	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

func TestPythonModelsEqualPython(t *testing.T) {
	t.Parallel()
	for pandas, environment := range environments {
		for _, name := range []string{"sklearn", "catboost", "mlflow", "function", "values", "like_pandas", "others", "complaints"} {
			t.Run(pandas+"/"+name, func(t *testing.T) {
				t.Parallel()
				t.Log(rig.PythonIn(t, environment, filepath.Join("py", "python_models.py"), name, t.TempDir()))
			})
		}
	}
}

// environments have the oldest and the newest pandas and scikit-learn that are tested.
var environments = map[string]string{"newest": "python", "oldest": "mlserver"}

func TestAModelGetsTheFrameThatPandasReads(t *testing.T) {
	t.Parallel()
	for name, environment := range environments {
		t.Run(name, func(t *testing.T) { rig.PythonIn(t, environment, filepath.Join("py", "frames.py"), "1", t.TempDir()) })
	}
}

var pipelines = flag.Int("pipelines", 22, "how many are drawn; the first 22 have each kind of last step")

func TestDrawnPipelinesEqualPython(t *testing.T) {
	t.Parallel()
	for name, environment := range environments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.PythonIn(t, environment, filepath.Join("py", "pipelines.py"), "0", strconv.Itoa(*pipelines), t.TempDir())
		})
	}
}

func TestWhatIsParticularToPythonModels(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"reasons", "unknown", "judge", "neighbours", "spellings", "outputs", "signatures"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script(t, "python_cases.py", name, t.TempDir())
		})
	}
}

func TestAddedColumnsEqualTheLibraries(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"xgboost", "lightgbm", "names"} {
		script(t, "added_columns.py", name, t.TempDir())
	}
}

// doubling is a function that does something on the row whose x is 37. Each process leaves its id in the folder.
func doubling(t *testing.T, onBadRow string) (flags []string, folder string) {
	path := testkit.WriteFile(t, "own.py", fmt.Sprintf(`
import ctypes, os, re, subprocess, sys, time
open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.pid"), "w").close()
broken = False
def double(frame):
    global broken
    assert not broken
    if (frame.x == 37).any():
        %s
    time.sleep(0.002)
    return 2 * frame.x
`, onBadRow))
	flags = []string{"--model", "python:" + path + ":double", "--python", rig.Tool(t, "python"), "--features", "x", "--keep", "x"}
	return flags, filepath.Dir(path)
}

// living lists the processes that have left their id, and still run.
func living(t *testing.T, folder string) (ids []int) {
	names, err := filepath.Glob(filepath.Join(folder, "*.pid"))
	testkit.Must(t, err)
	for _, name := range names {
		id, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(name), ".pid"))
		// A process that has ended has no command line, even before it is reaped.
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id)); strings.Contains(string(line), "python") {
			ids = append(ids, id)
		}
	}
	return ids
}

func counting(t *testing.T, from, to int) string {
	var text strings.Builder
	text.WriteString("x\n")
	for x := from; x < to; x++ {
		fmt.Fprintln(&text, x)
	}
	return testkit.WriteFile(t, "rows.csv", text.String())
}

// wantDoubled returns the errors of the rows that have failed, by x.
func wantDoubled(t *testing.T, lines string, rows int) map[string]string {
	t.Helper()
	failed, seen := map[string]string{}, map[json.Number]bool{}
	for line := range strings.Lines(lines) {
		var row struct {
			X          json.Number
			Prediction int64
			Error      string `json:"_error"`
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		seen[row.X] = true
		if x, _ := row.X.Int64(); row.Error != "" {
			failed[row.X.String()] = row.Error
		} else {
			testkit.Equal(t, "a score", row.Prediction, 2*x)
		}
	}
	testkit.Equal(t, "rows", len(seen), rows)
	return failed
}

func TestWhateverAFunctionDoesOnARowFailsAtMostThatRow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, code, want string }{
		{"raises", `raise KeyError("no such plan")`, "KeyError: 'no such plan'"},
		{"stays broken", `broken = True; raise RuntimeError("device lost")`, "RuntimeError: device lost"},
		{"exits", `sys.exit(4)`, "SystemExit: 4"},
		{"ends", `os._exit(0)`, "the Python process ended (exit status 0)"},
		{"crashes", `ctypes.string_at(0)`, "segmentation fault"},
		{"hangs", `time.sleep(1000)`, "did not answer in time"},
		{"drops it", `return 2 * frame.x[frame.x != 37]`, "values of 'prediction'"},
		{"prints", `print("\x1b[2J" * 99999); os.write(1, b"\xff\n" * 99999); sys.stdin.read()`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			flags, folder := doubling(t, c.code)
			args := []string{"score", counting(t, 0, 100), "--format", "jsonl", "--max-failed", "1", "--timeout", "2s"}
			outcome := rig.Run(t, rig.Worker(append(args, flags...)...)).Want(t, 0)
			failed := wantDoubled(t, outcome.Stdout, 100)
			testkit.Equal(t, "failed rows", len(failed), min(1, len(c.want)))
			testkit.WantText(t, failed["37"], c.want)
			testkit.Equal(t, "processes that are left", len(living(t, folder)), 0)
			testkit.Equal(t, "the log has an escape", strings.Contains(outcome.Stderr, "\x1b"), false)
			if c.name == "raises" {
				testkit.Equal(t, "tracebacks", strings.Count(outcome.Stderr, "Traceback"), 1)
			}
		})
	}
}

func TestKillingPythonUnderLoadLosesNoRow(t *testing.T) {
	t.Parallel()
	const rows, kills = 60_000, 8
	flags, folder := doubling(t, "pass")
	js := natstest.Start(t)
	var stored testkit.Buffer
	args := []string{"run", "--nats", js.URL, "--name", "killed", "--sink", "stdout", "--max-batch-size", "20"}
	command := rig.Worker(append(args, flags...)...)
	command.Stdout = &stored
	worker := rig.Start(t, command)
	worker.Await(t, `"scoring"`)

	random := testkit.Random()
	for round := range kills {
		before := len(stored.String())
		rig.Succeed(t, "send", counting(t, round*rows/kills, (round+1)*rows/kills),
			"--subject", "volley.killed.in", "--nats", js.URL)
		worker.Until(t, "more results", func() bool { return len(stored.String()) > before && len(living(t, folder)) > 0 })
		time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
		ids := living(t, folder)
		testkit.Must(t, syscall.Kill(ids[random.IntN(len(ids))], syscall.SIGKILL))
	}
	js.AwaitAcks("killed")
	worker.Terminate(t)
	testkit.Equal(t, "failed rows", wantDoubled(t, strings.ReplaceAll(stored.String(), ".0,", ","), rows), map[string]string{})
}

func TestNoProcessOutlivesAWorkerThatIsKilled(t *testing.T) {
	t.Parallel()
	// It starts a child, and then holds the interpreter's lock for good.
	flags, folder := doubling(t, `child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]); `+
		`open(os.path.dirname(__file__) + f"/{child.pid}.pid", "w").close(); print("stuck"); ctypes.PyDLL(None).sleep(600)`)
	worker := rig.Start(t, rig.Worker(append([]string{"score", counting(t, 37, 38)}, flags...)...))
	worker.Await(t, "stuck")
	testkit.Equal(t, "there is a process and its child", len(living(t, folder)) >= 2, true)
	testkit.Must(t, worker.Process.Kill())
	testkit.Eventually(t, "the end of all processes", func() bool { return len(living(t, folder)) == 0 })
}

func TestAModelThatChangesOnDiskNeverAnswersUnderTheOldVersion(t *testing.T) {
	t.Parallel()
	flags, _ := doubling(t, `open(__file__, "a").write("def double(frame): return 3 * frame.x"); os._exit(1)`)
	args := []string{"score", counting(t, 0, 100), "--concurrency", "1", "-o", filepath.Join(t.TempDir(), "out.csv")}
	rig.Run(t, rig.Worker(append(args, flags...)...)).Want(t, 1, "its files have changed")
}

// savedLine is a pickled model of y = slope * x.
func savedLine(t *testing.T, path string, slope int) {
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	rig.Python(t, "-c", fmt.Sprintf(`import joblib, pandas, sklearn.linear_model as m
joblib.dump(m.LinearRegression(fit_intercept=False).fit(pandas.DataFrame({"x": [1.0]}), [%d]), %q)`, slope, path))
}

func TestVersionsOfAPythonModelTakeOver(t *testing.T) {
	t.Parallel()
	folder, js := filepath.Join(t.TempDir(), "line"), natstest.Start(t)
	savedLine(t, filepath.Join(folder, "1", "model.joblib"), 2)
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "1", "requirements.txt"), nil, 0o600))
	worker := rig.StartRun(t, "--nats", js.URL, "--model", folder, "--python", rig.Tool(t, "python/bin/python"), "--add", "version")
	row := testkit.Stream(t, testkit.Col("x", arrow.PrimitiveTypes.Int32, "[4]"))
	js.Send("volley.line.in", row)
	js.AwaitAcks("line")
	savedLine(t, filepath.Join(folder, "2", "model.pkl"), 3)
	worker.Await(t, "serving another version")
	js.Send("volley.line.in", row)
	js.AwaitAcks("line")
	for i, want := range [][2]string{{"8", "1"}, {"12", "2"}} {
		result := testkit.ReadStream(t, js.All("volley.line.out")[i].Data())
		result.Want(t, "prediction", want[0])
		result.Want(t, "_model_version", want[1])
	}
}

func TestAGoProgramCallsAPythonModel(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "line.joblib")
	savedLine(t, path, 2)
	m, err := backend.Open(t.Context(), path, backend.Options{Python: rig.Tool(t, "python")})
	testkit.Must(t, err)
	reply, err := m.Infer(t.Context(), []model.Tensor{model.NewTensor("x", []float64{1, 4})})
	testkit.Must(t, err)
	testkit.Equal(t, "scores", model.Values[float64](reply.Outputs[0]), []float64{2, 8})
	testkit.Must(t, m.Close())
}

func TestTheManualsPythonExampleWorks(t *testing.T) {
	t.Parallel()
	output := rig.RunPage(t, "docs/python.md", rig.Tool(t, "python/bin"))
	rig.WantOutputOf(t, "docs/python.md", output)
}

func TestAJobIsStoredInPostgreSQL(t *testing.T) {
	t.Parallel()
	db := rig.StartPostgres(t)
	args := []string{
		"score", penguins, "--model", penguinModel, "--keep", "id", "--add", "class,reasons,version",
		"--sink", db.URL + "&table=scores&key=id", "--give-up-after", "2s",
	}
	for _, classes := range []string{"a,b,c", "Adelie,Chinstrap,Gentoo"} {
		rig.Succeed(t, append(args, "--classes", classes)...)
	}
	counts := db.Query(t, `select count(*) || ' ' || min(predicted_class) || ' ' || min(jsonb_array_length(reasons)) from scores`)
	testkit.Equal(t, "what the later job has left", counts, []string{"344 Adelie 3"})

	db.Query(t, `alter table scores add check (id <> '7') not valid`)
	rig.Run(t, rig.Worker(append(args, "--classes", "a,b,c")...)).Want(t, 3, "343 scored, 1 failed", "row 7: a sink refuses the row")
	db.Crash()
	rig.Run(t, rig.Worker(append(args, "--classes", "a,b,c")...)).Want(t, 1)
}

func TestClassesAreAddedToAServedModel(t *testing.T) {
	t.Parallel()
	server := rig.MLServer(t, "mlserver")
	rows := testkit.WriteFile(t, "rows.jsonl", `{"amount":5,"visits":0,"city":"Oslo"}`+"\n"+`{"amount":-5,"visits":8,"city":"Oslo"}`)
	got := rig.Succeed(t, "score", rows, "--model", "grpc://"+server.GRPC+"/sklearn", "--features", "amount,visits,city",
		"--outputs", "predict_proba", "--add", "class,probabilities", "--classes", "no,yes", "--format", "jsonl")
	lines := strings.Split(got, "\n")
	testkit.WantText(t, lines[0], `"predicted_class":"yes"`, `"probability_yes":0.9`)
	testkit.WantText(t, lines[1], `"predicted_class":"no"`, `"probability_no":0.9`)
}

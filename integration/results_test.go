package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestTheManualsExampleOfReasonsWorks(t *testing.T) {
	t.Parallel()
	// Another processor may round the last digits otherwise.
	shorten := func(text string) string { return regexp.MustCompile(`(\.\d{4})\d+`).ReplaceAllString(text, "$1") }
	testkit.WantText(t, shorten(rig.RunPage(t, "docs/results.md")), shorten(rig.Blocks(t, "docs/results.md", "text")[0]))
}

func TestAStreamGetsTheAddedColumnsAndOneVersionInItsSink(t *testing.T) {
	t.Parallel()
	lines := rig.Succeed(t, "run", "--nats", natstest.Start(t).URL, "--model", penguinModel, "--send", penguins, "--until-idle",
		"--sink", "stdout", "--add", "version,class,probabilities", "--classes", "a,b,c", "--rename", "predicted_class=kind")
	wantPenguinLines(t, lines)
	for line := range strings.Lines(lines) {
		var row struct {
			Prediction []float32
			Kind       string
			Last       float32 `json:"probability_c"`
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		testkit.Equal(t, "class", row.Kind, string("abc"[slices.Index(row.Prediction, slices.Max(row.Prediction))]))
		testkit.Equal(t, "probability", row.Last, row.Prediction[2])
		testkit.Equal(t, "versions", strings.Count(line, `"_model_version"`), 1)
	}
}

func TestWhatCannotBeAddedIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--add klass":                         `"class"`,
		"--add class,class":                   "twice",
		"--add class --threshold 0.7":         "for two classes, and the model has 3",
		"--add class --classes a,b":           "3 classes, and there are 2 names",
		"--add probabilities --classes a,b,a": "names a class twice",
		"--threshold 0.7":                     "no use without --add class",
		"--add class --reasons 2":             "no use without --add reasons",
		"--add class --threshold 70":          "above 0 and up to 1",
		"--add class --threshold NaN":         "above 0 and up to 1",
		"--sink kv:scores?key=id":             "give --nats",
		"--add class --rename class=id":       `no output "class"`,
	} {
		outcome := rig.Run(t, rig.Worker(append([]string{"score", penguins, "--model", penguinModel}, strings.Fields(flags)...)...))
		testkit.WantText(t, outcome.Stderr, want)
		testkit.Equal(t, flags+" fails with no output", outcome.Code != 0 && outcome.Stdout == "", true)
	}
}

func TestAJobSaysWhatScoredItAndCanKeepEveryColumn(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "out.arrows")
	var summary struct {
		Version string `json:"model_version"`
	}
	printed := rig.Succeed(t, "score", penguins, "--model", penguinModel, "--keep", "year,*", "-o", output, "--json")
	testkit.Must(t, json.Unmarshal([]byte(printed), &summary))
	result := testkit.ReadStream(t, testkit.ReadFile(t, output))
	testkit.Equal(t, "columns", strings.ReplaceAll(result.Names(), ",", " "),
		"year id species island bill_length_mm bill_depth_mm flipper_length_mm body_mass_g sex prediction _error")
	ours := strings.TrimSuffix(strings.Fields(rig.Succeed(t, "version"))[1], ",")
	for key, want := range map[string]string{"volley.model": "penguins", "volley.model_version": summary.Version, "volley.version": ours} {
		got, _ := result.Schema.Metadata().GetValue(key)
		testkit.Equal(t, key, got, want)
	}
}

func TestAJobIsInItsSinksWhenItExits(t *testing.T) {
	t.Parallel()
	folder, js := t.TempDir(), natstest.Start(t)
	printed := rig.Succeed(t, "score", penguins, "--model", penguinModel, "--nats", js.URL,
		"--sink", "parquet:"+folder, "--sink", "kv:scores?key=id")
	testkit.Equal(t, "standard output", printed, "")
	stored, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Must(t, err)
	_, lines := testkit.ReadParquet(t, stored[0])
	wantPenguinLines(t, lines)
	testkit.Equal(t, "keys", js.Count("$KV.scores.>"), 344)

	output := filepath.Join(t.TempDir(), "out.csv")
	wantPenguinLines(t, rig.Succeed(t, "score", penguins, "--model", penguinModel, "--sink", "stdout", "-o", output))
	wantPenguinScores(t, string(testkit.ReadFile(t, output)))
}

func TestAJobTakesNoSinkFromAConfigOrAVariable(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "production")
	config := testkit.WriteFile(t, "volley.yaml", "sink: parquet:"+folder)
	command := rig.Worker("score", penguins, "--model", penguinModel, "--config", config)
	command.Env = append(command.Env, "VOLLEY_SINK=parquet:"+folder)
	wantPenguinScores(t, rig.Run(t, command).Want(t, 0, "does not use these keys").Stdout)
	_, err := os.Stat(folder)
	testkit.Equal(t, "the folder is missing", os.IsNotExist(err), true)
}

// withColumn is the penguins with a last column, made of XGBoost's own scores.
func withColumn(t *testing.T, name string, cell func(row int, scores []float64) string) string {
	lines := strings.Split(strings.TrimSpace(string(testkit.ReadFile(t, penguins))), "\n")
	lines[0] += "," + name
	for row, scores := range xgboostScores(t) {
		lines[row+1] += "," + cell(row, scores)
	}
	return testkit.WriteFile(t, "sample.csv", strings.Join(lines, "\n"))
}

func TestCheckComparesWithAColumnOfScores(t *testing.T) {
	t.Parallel()
	check := func(sample, column string, flags ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append([]string{"check", sample, "--model", penguinModel, "--expect", column}, flags...)...))
	}
	lists := withColumn(t, "prediction", func(_ int, scores []float64) string { return fmt.Sprint(scores) })
	testkit.WantText(t, check(lists, "prediction").Want(t, 0).Stdout, `output "prediction".`, "344 of 344 rows agree")

	names := withColumn(t, "label", func(_ int, s []float64) string { return "abc"[slices.Index(s, slices.Max(s)):][:1] })
	testkit.WantText(t, check(names, "label", "--add", "class", "--classes", "a,b,c", "--keep", "id").Want(t, 0).Stdout, "predicted_class")
	check(names, "label").Want(t, 1, "344 of 344 rows differ")
	check(names, "lable").Want(t, 2, `"label"`)

	nulls := withColumn(t, "none", func(int, []float64) string { return "" })
	testkit.WantText(t, check(nulls, "none", "--nulls", "reject").Want(t, 1, "344 of 344 rows differ").Stdout, "expected null")

	off := withColumn(t, "old", func(row int, scores []float64) string {
		return fmt.Sprint(scores[1] + map[int]float64{9: 0.001, 200: 0.3}[row])
	})
	report := check(off, "old").Want(t, 1, "2 of 344 rows differ").Stdout
	testkit.WantText(t, report, "at index 1", "The largest difference is 0.3.", "most:\n  "+off+" line 202 (id 201)", "line 11 (id 10)")
	check(off, "old", "--tolerance", "0.01").Want(t, 1, "1 of 344 rows differ")
}

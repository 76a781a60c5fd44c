package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestScoreGivesXGBoostsScoresInOrderAtAnyBatchSize(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"1", "7", "1024"} {
		text := rig.Succeed(t, "score", penguins, "--model", penguinModel, "--max-batch-size", size)
		testkit.Equal(t, "header", readCSV(t, text)[0], []string{"id", "species", "year", "prediction", "_error"})
		wantPenguinScores(t, text)
	}
}

func TestEveryOutputFormatCanBeScoredAgain(t *testing.T) {
	t.Parallel()
	header, _, _ := strings.Cut(string(testkit.ReadFile(t, penguins)), "\n")
	for _, ending := range []string{"parquet", "arrow", "arrows", "arrows.zst", "csv", "csv.gz", "tsv", "tsv.zst", "jsonl", "jsonl.gz"} {
		first := filepath.Join(t.TempDir(), "first."+ending)
		rig.Succeed(t, "score", penguins, "--model", penguinModel, "--keep", header, "--rename", "prediction=old", "--max-batch-size", "8", "-o", first)
		wantPenguinScores(t, rig.Succeed(t, "score", first, "--model", penguinModel))

		piped := rig.Worker("score", "-", "--model", penguinModel)
		piped.Stdin = strings.NewReader(string(testkit.ReadFile(t, first)))
		wantPenguinScores(t, rig.Run(t, piped).Want(t, 0).Stdout)
		left, err := os.ReadDir(filepath.Dir(first))
		testkit.Must(t, err)
		testkit.Equal(t, "files in the folder", len(left), 1)
	}
}

func TestScoreOnAnotherServerLeavesNothingThere(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	wantPenguinScores(t, rig.Succeed(t, "score", penguins, "--model", penguinModel, "--nats", js.URL))
	account, err := js.AccountInfo(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "streams", account.Streams, 0)
}

func editPenguins(t *testing.T, pairs ...string) string {
	t.Helper()
	text := string(testkit.ReadFile(t, penguins))
	for i := 0; i < len(pairs); i += 2 {
		testkit.WantText(t, text, pairs[i])
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return testkit.WriteFile(t, "edited.csv", text)
}

func TestABadRowFailsAloneAndSetsTheExitStatus(t *testing.T) {
	t.Parallel()
	input := editPenguins(t, "2,Adelie,Torgersen", "2,Adelie,Atlantis", "40.3,18,", "40.3,eighteen,")
	outcome := rig.Run(t, rig.Worker("score", input, "--model", penguinModel)).Want(t, 3, "344 rows in: 342 scored, 2 failed")
	rows := readCSV(t, outcome.Stdout)
	testkit.Equal(t, "scores of a failed row", rows[2][3], "")
	testkit.WantText(t, rows[2][4], `edited.csv line 3: column "island": "Atlantis" is not one of the model's categories`)
	testkit.WantText(t, rows[3][4], `edited.csv line 4: column "bill_depth_mm": "eighteen" is not a number`)
	rig.Succeed(t, "score", input, "--model", penguinModel, "--max-failed", "2")
}

func TestAMissingColumnIsNamedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	input, output := editPenguins(t, "body_mass_g", "body_mass"), filepath.Join(t.TempDir(), "out.csv")
	const want = `column "body_mass_g" is missing (did you mean "body_mass"?)`
	rig.Run(t, rig.Worker("score", input, "--model", penguinModel, "-o", output)).Want(t, 1, "edited.csv", want)
	testkit.WantText(t, rig.Run(t, rig.Worker("check", input, "--model", penguinModel)).Want(t, 1, want).Stdout, "NOT FOUND")
	left, _ := os.ReadDir(filepath.Dir(output))
	testkit.Equal(t, "files written", len(left), 0)
}

func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"scor", 2, "score"},
		{"score", 2, "at least 1"},
		{"score IN", 2, "--model"},
		{"score IN --model MODEL --batch 3", 2, "unknown flag"},
		{"score IN --model MODEL --max-batch-size 0", 2, "--max-batch-size"},
		{"score IN --model MODEL --max-delay 5", 2, "like 500ms"},
		{"score IN --model MODEL -o scores.xlsx", 2, "use parquet"},
		{"score IN --model MODEL -o IN", 1, "is also an input"},
		{"score IN --model MODEL --keep idd", 1, `did you mean "id"`},
		{"score IN --model IN", 1, "model"},
		{"score IN --model " + testkit.WriteFile(t, "m.bin", "\x80\x04\x95"), 1, "it is a Python pickle"},
		{"score nowhere.csv --model MODEL", 1, "nowhere.csv: no such file"},
		{"score IN --model nowhere.json", 1, "nowhere.json: no such file"},
		{"run --model MODEL --output volley.penguins.in", 2, "would feed --input"},
		{"send IN", 2, "--subject"},
	} {
		args := strings.Fields(strings.NewReplacer("IN", penguins, "MODEL", penguinModel).Replace(c.args))
		rig.Run(t, rig.Worker(args...)).Want(t, c.code, c.want)
	}
}

// These tests run the built worker, and need only Go.
package integration

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestMain(m *testing.M) { rig.Main(m, 4) }

var penguins, penguinModel = rig.Path("examples", "penguins.csv"), rig.Path("examples", "penguins.json")

func readCSV(t *testing.T, text string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	testkit.Must(t, err)
	return rows
}

// xgboostScores is what XGBoost itself gives for each penguin, as
// real/py/penguins.py writes it.
func xgboostScores(t *testing.T) (scores [][]float64) {
	t.Helper()
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, "testdata/penguin_scores.json"), &scores))
	return scores
}

func wantClose(t *testing.T, row int, got, want []float64) {
	t.Helper()
	for i := range want {
		if len(got) != len(want) || !(math.Abs(got[i]-want[i]) <= 1e-5) {
			t.Fatalf("row %d is %v, and the library gives %v", row+1, got, want)
		}
	}
}

// wantPenguinScores checks a CSV of all penguins in order.
func wantPenguinScores(t *testing.T, text string) {
	t.Helper()
	rows, want := readCSV(t, text), xgboostScores(t)
	testkit.Equal(t, "rows", len(rows)-1, len(want))
	for i, row := range rows[1:] {
		var got []float64
		testkit.Must(t, json.Unmarshal([]byte(row[len(row)-2]), &got))
		wantClose(t, i, got, want[i])
	}
}

// wantPenguinLines checks JSON Lines of all penguins in any order.
func wantPenguinLines(t *testing.T, text string) {
	t.Helper()
	want, seen := xgboostScores(t), map[int]bool{}
	for line := range strings.Lines(text) {
		var row struct {
			ID         json.Number
			Prediction []float64
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		id, err := row.ID.Int64()
		testkit.Must(t, err)
		wantClose(t, int(id-1), row.Prediction, want[id-1])
		seen[int(id)] = true
	}
	testkit.Equal(t, "penguins and lines", []int{len(seen), strings.Count(text, "\n")}, []int{len(want), len(want)})
}

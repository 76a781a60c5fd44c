package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// real/py/lightgbm_recorded.py writes the models and LightGBM's own scores.
func TestScoresEqualThoseRecordedFromLightGBM(t *testing.T) {
	t.Parallel()
	const folder = "testdata/lightgbm/"
	var recorded map[string][][]float64
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, folder+"scores.json"), &recorded))
	testkit.Equal(t, "models", len(recorded), 6)
	for name, want := range recorded {
		t.Run(name, func(t *testing.T) {
			rows := readCSV(t, rig.Succeed(t, "score", folder+"rows.csv", "--model", folder+name))[1:]
			testkit.Equal(t, "rows", len(rows), len(want))
			for i, row := range rows {
				var got []float64
				testkit.Must(t, json.Unmarshal([]byte("["+strings.Trim(row[0], "[]")+"]"), &got))
				wantClose(t, i, got, want[i])
			}
		})
	}
}

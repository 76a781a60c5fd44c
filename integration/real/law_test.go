//go:build real

package real

import (
	"flag"
	"strconv"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
)

var lawSeeds = flag.Int("law-seeds", 2, "how many models of each kind TestARowHasOneOutcome draws")

func TestARowHasOneOutcome(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"trees", "pipeline", "function", "endpoint"} {
		for seed := range *lawSeeds {
			t.Run(kind+strconv.Itoa(seed), func(t *testing.T) {
				t.Parallel()
				script(t, "row_law.py", kind, strconv.Itoa(seed), t.TempDir(), rig.StartNATS(t, "").URL)
			})
		}
	}
}

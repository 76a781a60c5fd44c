//go:build real

package real

import (
	"flag"
	"fmt"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestScoresEqualLightGBMs(t *testing.T) {
	t.Parallel()
	script(t, "local_models.py", "lightgbm", t.TempDir())
	script(t, "lightgbm_recorded.py", "check")
}

func TestScoresEqualONNXRuntimes(t *testing.T) {
	t.Parallel()
	script(t, "local_models.py", "sklearn", t.TempDir())
	script(t, "local_models.py", "minilm", t.TempDir(), rig.Tool(t, "minilm/onnx/model.onnx"))
}

func TestAngelModelsInProcess(t *testing.T) {
	t.Parallel()
	script(t, "local_models.py", "angel", t.TempDir(), testData(t))
}

var treeModels = flag.Int("tree-models", 150, "how many random tree models are compared with their libraries")

func TestRandomTreeModelsEqualTheirLibrariesInEveryFormat(t *testing.T) {
	t.Parallel()
	script(t, "differential.py", t.TempDir(), fmt.Sprint(*treeModels), fmt.Sprint(testkit.Seed()))
}

func TestConvertedModelsEqualONNXRuntimeAtEveryBatchSize(t *testing.T) {
	t.Parallel()
	script(t, "onnx_zoo.py", t.TempDir())
}

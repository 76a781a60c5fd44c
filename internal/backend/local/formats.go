package local

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/volley-inference/volley/internal/backend/angel"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/lightgbm"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// maxModelBytes is the limit of a tree model's file, which is read whole.
const maxModelBytes = 1 << 30

// loader also returns what the user should know of the model. A model that holds
// more than memory is an io.Closer.
type loader func(path string, config modelconfig.Config, options Options) (m model.Model, notes []string, err error)

// formats lists those that are known by their path. Any other file is read as trees.
var formats = []struct {
	matches func(path string) bool
	load    loader
}{
	{isAngel, loadAngel},
	{needsPython, loadPython},
	{hasEnding(".onnx"), loadONNX},
	{hasEnding(".pmml"), refusePMML},
}

func loaderOf(path string) loader {
	for _, format := range formats {
		if format.matches(path) {
			return format.load
		}
	}
	return loadTrees
}

func loadFile(path string, config modelconfig.Config, options Options) (*version, []string, error) {
	m, notes, err := loaderOf(path)(path, config, options)
	if err != nil {
		return nil, notes, err
	}
	return newVersion(m), notes, nil
}

func newVersion(m model.Model) *version {
	v := &version{Model: m, spec: m.Spec(), close: func() error { return nil }}
	if closer, ok := m.(io.Closer); ok {
		v.close = closer.Close
	}
	if described, ok := m.(interface{ Describe() string }); ok {
		v.description = described.Describe()
	}
	v.spec.BatchSize = cmp.Or(v.spec.BatchSize, batchSize)
	v.spec.Concurrency = cmp.Or(v.spec.Concurrency, runtime.GOMAXPROCS(0))
	v.spec.Runs = model.InProcess
	return v
}

func hasEnding(ending string) func(path string) bool {
	return func(path string) bool { return strings.EqualFold(filepath.Ext(path), ending) }
}

func isAngel(path string) bool { return exists(path, angel.GraphFile) }

func loadAngel(path string, _ modelconfig.Config, _ Options) (model.Model, []string, error) {
	m, err := angel.Load(os.DirFS(path))
	return m, nil, err
}

func loadONNX(path string, config modelconfig.Config, options Options) (model.Model, []string, error) {
	if len(options.ONNX.Outputs) == 0 {
		for _, output := range config.GetOutput() {
			options.ONNX.Outputs = append(options.ONNX.Outputs, output.GetName())
		}
	}
	if options.Layers.Images != (images.Options{}) {
		options.ONNX.Threads = options.threadsOfACall()
		options.ONNX.BatchSize = imageRows
	}
	var notes []string
	// Loading says what is wrong with a file that cannot be read.
	options.ONNX.RowByRow, _ = onnx.CouplesRows(path)
	if options.ONNX.RowByRow {
		notes = append(notes, fmt.Sprintf("the model is quantized dynamically, so a row's score depends on the others "+
			"in its batch; rows are scored one at a time unless %s is given", setting.MaxBatchSize))
	}
	m, err := onnx.Load(path, options.ONNX)
	return m, notes, err
}

func refusePMML(string, modelconfig.Config, Options) (model.Model, []string, error) {
	return nil, nil, errors.New(
		"PMML does not run in process; serve it with Angel Serving, and give its angel+http:// address")
}

func loadTrees(path string, config modelconfig.Config, options Options) (model.Model, []string, error) {
	data, err := readWhole(path)
	if err != nil {
		return nil, nil, err
	}
	if bytes.HasPrefix(data, []byte{0x80}) {
		return nil, nil, errors.New("it is a Python pickle, and loading one runs code; " +
			"if you trust it, give it the ending .pkl or .joblib")
	}
	if bytes.Contains(data[:min(len(data), 4096)], []byte(`"features_info"`)) {
		return nil, nil, errors.New(`it is a CatBoost model as JSON; save it with model.save_model("model.cbm")`)
	}
	if lightgbm.Is(data) {
		m, err := lightgbm.Load(data, options.Categorized...)
		return m, nil, err
	}
	if config.GetBackend() == "fil" {
		// FIL knows nothing of early stopping.
		options.Trees = cmp.Or(options.Trees, xgboost.AllTrees)
	}
	m, err := xgboost.Load(data, options.Trees)
	if err != nil {
		return nil, nil, err
	}
	return m, m.Notes, nil
}

func readWhole(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if info.Size() > maxModelBytes || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("it is not a file of at most %d GiB", maxModelBytes>>30)
	}
	return os.ReadFile(path)
}

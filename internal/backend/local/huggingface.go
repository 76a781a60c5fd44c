package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/hub"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/laxjson"
)

// imageRows keeps a graph's activations within the processor's cache.
const imageRows = 1

var usualGraphs = []string{"model.onnx", "onnx/model.onnx"}

// graphAmong chooses the ONNX file among a folder's, whose names have slashes. It is empty if there
// is none, or no telling.
func graphAmong(names []string) string {
	graphs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return path.Ext(name) != ".onnx" })
	for _, usual := range usualGraphs {
		if slices.Contains(graphs, usual) {
			return usual
		}
	}
	if len(graphs) == 1 {
		return graphs[0]
	}
	return ""
}

// graphIn is the ONNX file of a folder that has a tokenizer or a preprocessor, or else empty.
func graphIn(folder string) string {
	if !exists(folder, text.TokenizerFile) && !exists(folder, images.PreprocessorFile) {
		return ""
	}
	beside, _ := fs.Glob(os.DirFS(folder), "*.onnx")
	below, _ := fs.Glob(os.DirFS(folder), "onnx/*.onnx")
	return graphAmong(append(beside, below...))
}

// threadsOfACall is few, as calls side by side use the cores better than threads within one call do.
func (o Options) threadsOfACall() int {
	cores := runtime.GOMAXPROCS(0)
	return max(1, cores/cmp.Or(o.Python.Processes, cores))
}

func loadHuggingFace(folder, graphFile string, options Options) (*version, error) {
	isText := exists(folder, text.TokenizerFile)
	options.ONNX.Threads = options.threadsOfACall()
	if !isText {
		options.ONNX.BatchSize = imageRows
	}
	graph, notes, err := loadONNX(filepath.Join(folder, graphFile), modelconfig.Config{}, options)
	warn(options.log, notes)
	if err != nil {
		return nil, err
	}
	if !isText {
		return withPreprocessor(newVersion(graph), folder)
	}
	m, err := text.Load(folder, graph.(onnx.Model), options.Text)
	if err != nil {
		return nil, err
	}
	return newVersion(m), nil
}

func withPreprocessor(v *version, folder string) (*version, error) {
	data, err := os.ReadFile(filepath.Join(folder, images.PreprocessorFile))
	preprocessor, _ := laxjson.Parse(data)
	if !preprocessor.IsObject() {
		return nil, errors.Join(cmp.Or(err, errors.New(images.PreprocessorFile+" is no JSON object")), v.close())
	}
	// Without this file, the classes only have numbers.
	data, _ = os.ReadFile(filepath.Join(folder, "config.json"))
	config, _ := laxjson.Parse(data)
	v.preprocessor = images.Preprocessor{Result: preprocessor, ModelType: config.Get("model_type").Str}
	v.Model = labelled{v.Model, added.ClassesIn(config)}
	return v, nil
}

// neededOf picks the files of a repository that its model needs. The folder has those that are there so far.
func neededOf(names []string, folder string) (needed []string, err error) {
	graph := graphAmong(names)
	isMarked := slices.Contains(names, text.TokenizerFile) || slices.Contains(names, images.PreprocessorFile)
	// A cache may hold only a quantized copy.
	if !slices.Contains(usualGraphs, graph) || !isMarked {
		return nil, fmt.Errorf("it needs a model.onnx, and a %s or a %s; choose a repository that has them, "+
			"or export the model with optimum-cli export onnx", text.TokenizerFile, images.PreprocessorFile)
	}
	wanted := []string{graph, images.PreprocessorFile}
	for _, file := range onnx.WeightFiles(filepath.Join(folder, graph)) {
		wanted = append(wanted, path.Join(path.Dir(graph), file))
	}
	for _, name := range names {
		if slices.Contains(wanted, name) || text.IsSettingsFile(name) {
			needed = append(needed, name)
		}
	}
	return needed, nil
}

// OpenFromHub loads hf:ORG/NAME. Its version is the start of its commit.
func OpenFromHub(ctx context.Context, ref string, options Options, log *slog.Logger) (*Model, error) {
	snapshot, err := hub.Download(ctx, ref, neededOf, log)
	if err != nil {
		return nil, err
	}
	isText := exists(snapshot.Folder, text.TokenizerFile)
	if snapshot.MayLackFiles && isText && !text.IsSettled(snapshot.Folder, options.Text) {
		return nil, fmt.Errorf(
			"another program has filled the cache, and may have left out the files that say how to embed; "+
				"run once without HF_HUB_OFFLINE, or give %s, %s and %s",
			setting.Pooling, setting.Normalize, setting.MaxLength)
	}
	options.log = log
	m := &Model{name: snapshot.Name, options: options, log: log}
	m.current, err = loadHuggingFace(snapshot.Folder, graphIn(snapshot.Folder), options)
	if err != nil {
		return nil, err
	}
	return m, m.label(m.current, snapshot.Commit[:12])
}

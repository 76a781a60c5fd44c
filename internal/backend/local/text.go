package local

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/volley-inference/volley/internal/backend/hub"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/setting"
)

// graphIn is the ONNX file of a folder that has a tokenizer, or else empty.
func graphIn(folder string) string {
	if !exists(folder, text.TokenizerFile) {
		return ""
	}
	beside, _ := fs.Glob(os.DirFS(folder), "*.onnx")
	below, _ := fs.Glob(os.DirFS(folder), "onnx/*.onnx")
	return text.GraphIn(append(beside, below...))
}

// isText is careful with a graph beside its tokenizer, as such a folder may also be fed token ids.
func isText(graph string, config modelconfig.Config, options Options) bool {
	if graph == "" || config.Config != nil {
		return false
	}
	if !mayTakeIDs(graph, options) || options.Text.IsFed != nil && options.Text.IsFed() {
		return true
	}
	options.log.Info(fmt.Sprintf("the model takes token ids; to give it a text, name that column with %s",
		setting.Features))
	return false
}

// mayTakeIDs holds for a graph that the first release has loaded as a plain ONNX model.
func mayTakeIDs(graph string, options Options) bool {
	return path.Dir(graph) == "." && options.Text.IsZero()
}

func loadText(folder, graphFile string, options Options, mayTakeIDs bool) (*version, error) {
	// Calls side by side use the cores better than threads within one call do.
	cores := runtime.GOMAXPROCS(0)
	options.ONNX.Threads = max(1, cores/cmp.Or(options.Python.Processes, cores))
	graph, notes, err := loadONNX(filepath.Join(folder, graphFile), modelconfig.Config{}, options)
	warn(options.log, notes)
	if err != nil {
		return nil, err
	}
	if mayTakeIDs && len(graph.Spec().Inputs) == 1 {
		// The one column that the user has named may be that input's ids.
		options.log.Info(fmt.Sprintf("the model takes token ids; to give it a text, set %s", setting.MaxLength))
		return newVersion(graph), nil
	}
	m, err := text.Load(folder, graph.(onnx.Model), options.Text)
	if err != nil {
		return nil, err
	}
	return newVersion(m), nil
}

// OpenFromHub loads hf:ORG/NAME. Its version is the start of its commit.
func OpenFromHub(ctx context.Context, ref string, options Options, log *slog.Logger) (*Model, error) {
	snapshot, err := hub.Download(ctx, ref, text.NeededOf, log)
	if err != nil {
		return nil, err
	}
	options.log = log
	m := &Model{name: snapshot.Name, options: options, log: log}
	m.current, err = loadText(snapshot.Folder, graphIn(snapshot.Folder), options, false)
	if err != nil {
		return nil, err
	}
	return m, m.label(m.current, snapshot.Commit[:12])
}

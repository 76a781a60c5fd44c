package local

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/volley-inference/volley/internal/backend/lightgbm"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/python"
	"github.com/volley-inference/volley/model"
)

// pythonKind is empty for what needs no Python, such as XGBoost's own format in a file called .pkl.
func pythonKind(path string) python.Kind {
	if exists(path, python.MLflowFile) {
		return python.MLflow
	}
	head := make([]byte, 64)
	if file, err := os.Open(path); err == nil {
		_, _ = io.ReadFull(file, head)
		_ = file.Close()
	}
	switch {
	case bytes.HasPrefix(head, []byte("CBM1")):
		return python.CatBoost
	case bytes.HasPrefix(head, []byte("{")), lightgbm.Is(head):
		return ""
	}
	return python.KindOf(path)
}

// isNative holds for a model that needs no Python, and not for other text or JSON.
func isNative(path string) bool {
	if ending := filepath.Ext(path); ending != ".txt" && ending != ".json" {
		return true
	}
	data, _ := readWhole(path)
	return lightgbm.Is(data) || bytes.Contains(data, []byte("gradient_booster"))
}

func needsPython(path string) bool { return pythonKind(path) != "" }

func loadPython(path string, _ modelconfig.Config, options Options) (model.Model, []string, error) {
	return python.Load(python.Source{Kind: pythonKind(path), Path: path}, options.Python, options.log)
}

// OpenFunction loads python:FILE.py:NAME or python:MODULE:NAME. Its version follows from the files that it loads.
func OpenFunction(ref string, options Options, log *slog.Logger) (*Model, error) {
	source, err := python.ParseFunction(ref)
	if err != nil {
		return nil, err
	}
	function, notes, err := python.Load(source, options.Python, log)
	warn(log, notes)
	if err != nil {
		return nil, err
	}
	m := &Model{name: source.Name, options: options, log: log, current: newVersion(function)}
	number, err := digest(function.Files()...)
	if err != nil {
		return nil, errors.Join(err, function.Close())
	}
	return m, m.label(m.current, number)
}

// Package backend opens the model that a user names.
package backend

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/model"
)

// maxModelBytes is the limit of a model file that is read into memory.
const maxModelBytes = 2 << 30

// Options are the settings of all backends. Each ignores the others'.
type Options struct {
	Trees string
}

// Model is a model that has been opened.
type Model interface {
	model.Model
	io.Closer
}

// Open loads a model, or asks its server what it takes.
func Open(_ context.Context, ref string, options Options, log *slog.Logger) (Model, error) {
	m, err := openFile(ref, options, log)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", ref, err)
	}
	return m, nil
}

type loaded struct {
	model.Model
	spec model.Spec
}

func (l loaded) Spec() model.Spec { return l.spec }
func (l loaded) Close() error     { return nil }

func openFile(path string, options Options, log *slog.Logger) (Model, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, errors.Unwrap(err)
	} else if info.Size() > maxModelBytes {
		return nil, fmt.Errorf("it is larger than %d GiB", maxModelBytes>>30)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := xgboost.Load(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), data, xgboost.Trees(options.Trees))
	if err != nil {
		return nil, err
	}
	for _, note := range m.Notes {
		log.Info(note)
	}
	spec := m.Spec()
	spec.Version, spec.BatchSize, spec.Concurrency = fmt.Sprintf("%.6x", sha256.Sum256(data)), 1024, runtime.GOMAXPROCS(0)
	return loaded{m, spec}, nil
}

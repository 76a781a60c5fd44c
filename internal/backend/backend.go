// Package backend opens the model that a user names.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/backend/angelserving"
	"github.com/volley-inference/volley/internal/backend/local"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/oip"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/model"
)

// Options are the settings of all backends.
type Options struct {
	oip.Options
	Trees, ONNXLibrary string
	// Categorized names the features whose categories the user gives.
	Categorized []string
}

// Model is a model that has been opened. It may also be any of the kinds below.
type Model interface {
	model.Model
	io.Closer
}

// Described is a model with more to tell people than its Spec does.
type Described interface{ Describe() string }

// Served is a model on a server, which can be asked whether it is ready.
type Served interface{ Ready(context.Context) error }

// Exclusive is a model that all workers together may call only once at a time.
type Exclusive interface{ LockName() string }

// Versioned is a model whose versions come and go; see [local.Model.Watch].
type Versioned interface {
	Watch(ctx context.Context, accept func(model.Spec) error) (swap func())
}

// Open loads a model, or asks its server what it takes. The error is marked
// model.ErrUnavailable if trying again may help.
func Open(ctx context.Context, ref string, options Options, log *slog.Logger) (m Model, err error) {
	if !strings.Contains(ref, "://") {
		m, err = openLocal(ref, options, log)
	} else if address, parseErr := remote.ParseAddress(ref); parseErr != nil {
		// The address may hold a secret.
		return nil, parseErr
	} else {
		m, err = openServed(ctx, address, options)
	}
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", ref, err)
	}
	return m, nil
}

func openServed(ctx context.Context, address remote.Address, options Options) (Model, error) {
	switch address.Scheme {
	case "grpc", "grpcs", "http", "https":
		return oip.Open(ctx, address, options.Options)
	case "angel+http", "angel+https":
		if len(options.Outputs) > 0 {
			return nil, errNoChoice
		}
		return angelserving.Open(ctx, address, options.Options.Options)
	}
	return nil, errors.New("its scheme is not one of grpc, grpcs, http, https and angel+http")
}

var errNoChoice = errors.New("--outputs is for ONNX models and Open Inference Protocol servers; leave it out")

func openLocal(path string, options Options, log *slog.Logger) (Model, error) {
	m, err := local.Open(path, local.Options{
		Trees: xgboost.Trees(options.Trees), ONNX: onnx.Options{Library: options.ONNXLibrary, Outputs: options.Outputs}, Categorized: options.Categorized,
	}, log)
	if err == nil && len(options.Outputs) > 0 && len(m.Spec().Outputs) > 0 &&
		!slices.EqualFunc(m.Spec().Outputs, options.Outputs, func(out model.TensorSpec, name string) bool { return out.Name == name }) {
		return nil, errors.Join(errNoChoice, m.Close())
	}
	return m, err
}

// ErrNotConfig is for a path that is more than a config.pbtxt.
var ErrNotConfig = errors.New("not a lone configuration")

// DescribeConfig reads a config.pbtxt, or a folder that has one but no model
// that runs in process, and says what calls to its model would look like.
func DescribeConfig(path string, options Options) (description string, spec model.Spec, err error) {
	if filepath.Ext(path) != filepath.Ext(modelconfig.FileName) {
		entries, _ := os.ReadDir(path)
		if len(entries) != 1 || entries[0].Name() != modelconfig.FileName {
			return "", spec, ErrNotConfig
		}
		path = filepath.Join(path, modelconfig.FileName)
	}
	config, err := modelconfig.Read(path)
	if err != nil {
		return "", spec, err
	}
	layout, err := config.Layout(options.RowAxis)
	if err != nil {
		return "", spec, fmt.Errorf("%s is refused: %w", path, err)
	}
	if description = layout.Describe(config); len(layout.Inputs) == 0 {
		description = "It declares no tensors, and leaves them to the server; check the model at its grpc:// address.\n"
	}
	if err := config.CheckFolder(filepath.Dir(path)); err != nil {
		description += fmt.Sprintf("Warning: Triton would not load it from here: %v\n", err)
	}
	return description, layout.Spec, nil
}

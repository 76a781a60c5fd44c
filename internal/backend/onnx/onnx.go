// Package onnx scores ONNX models in process, through ONNX Runtime.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/volley-inference/volley/internal/backend/pyenv"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// Model is a loaded ONNX model.
type Model interface {
	model.Model
	io.Closer
}

// Options say how to load a model.
type Options struct {
	// Library is ONNX Runtime's shared library, or a folder that has it.
	Library string
	// Outputs are those to compute. Empty is all.
	Outputs []string
	// RowByRow makes 1 the batch size that suits the model.
	RowByRow bool
	// Threads is how many work on one call. Zero is one for each core.
	Threads int
	// BatchSize, if not zero, is what suits the model.
	BatchSize int
}

func installAdvice() string {
	return fmt.Sprintf(
		"install ONNX Runtime 1.24 or later with pip install onnxruntime, or give the path of libonnxruntime with %s",
		setting.ONNXLibrary)
}

// findLibrary looks in the given place, or else in the Python environments at hand.
func findLibrary(given string) (string, error) {
	if info, err := os.Stat(given); err == nil && !info.IsDir() {
		return given, nil
	}
	roots := []string{given}
	if given == "" {
		roots = usualPlaces()
	}
	for _, root := range roots {
		for _, below := range []string{"", "lib/", "capi/", "lib*/python3*/*-packages/onnxruntime/capi/"} {
			for _, name := range []string{"libonnxruntime.so*", "libonnxruntime.*dylib"} {
				if found := pyenv.Find(root, below+name); found != "" {
					return found, nil
				}
			}
		}
	}
	return "", errors.New("ONNX Runtime was not found; " + installAdvice())
}

func usualPlaces() []string {
	home, _ := os.UserHomeDir()
	python, _ := exec.LookPath("python3")
	places := append(pyenv.Folders(), filepath.Dir(filepath.Dir(python)), filepath.Join(home, ".local"), "/usr/local")
	// A library is code, so the working folder is never searched unasked.
	return slices.DeleteFunc(places, func(place string) bool { return !filepath.IsAbs(place) })
}

// Package onnx scores ONNX models in process, through ONNX Runtime.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/volley-inference/volley/internal/setting"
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
		home, _ := os.UserHomeDir()
		python, _ := exec.LookPath("python3")
		roots = []string{
			os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), filepath.Dir(filepath.Dir(python)),
			filepath.Join(home, ".local"), "/usr/local",
		}
	}
	for _, root := range roots {
		for _, below := range []string{"", "lib", "capi", "lib/python3*/*-packages/onnxruntime/capi"} {
			for _, name := range []string{"libonnxruntime.so*", "libonnxruntime.*dylib"} {
				// A library is code, so the working folder is never searched unasked.
				found, _ := filepath.Glob(filepath.Join(root, below, name))
				if len(found) > 0 && (given != "" || filepath.IsAbs(root)) {
					return found[0], nil
				}
			}
		}
	}
	return "", errors.New("ONNX Runtime was not found; " + installAdvice())
}

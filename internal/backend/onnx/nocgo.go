//go:build !cgo

package onnx

import "errors"

// Load always fails in this build.
func Load(string, Options) (Model, error) {
	return nil, errors.New("this build of the worker cannot run ONNX models, as it was built without cgo; " +
		"use the build for Linux on amd64, or build your own with a C compiler and CGO_ENABLED=1")
}

//go:build !cgo

package onnx

import "errors"

// Load always fails in this build.
func Load(string, Options) (Model, error) {
	return nil, errors.New(
		"this worker was built without cgo, which ONNX needs; build it with a C compiler and CGO_ENABLED=1, and " +
			installAdvice())
}

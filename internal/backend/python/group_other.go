//go:build !unix

package python

import (
	"errors"
	"os/exec"
)

func startInGroup(*exec.Cmd) error {
	return errors.New("a Python model needs Linux or macOS; on Windows, run the worker in WSL")
}

func killGroup(*exec.Cmd) {}

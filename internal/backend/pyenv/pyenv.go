// Package pyenv finds the Python environments that may hold a model's libraries.
package pyenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Folders lists the environment that pip has installed the worker into, and then the active ones.
func Folders() []string {
	folders := []string{installedInto(), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "" })
}

// installedInto goes by pip's record, since a worker that was only copied beside some Python has no claim to it.
func installedInto() string {
	program, err := os.Executable()
	if err != nil {
		return ""
	}
	program, err = filepath.EvalSymlinks(program)
	if err != nil {
		return ""
	}
	folder := filepath.Dir(filepath.Dir(program))
	if Find(folder, "lib*/python3*/*-packages/volley_worker-*.dist-info") == "" {
		return ""
	}
	return folder
}

// Find returns the first path below a folder that matches a pattern, or "".
func Find(folder, pattern string) string {
	// The folder's own name is no pattern, even if it has brackets.
	found, _ := fs.Glob(os.DirFS(folder), pattern)
	if len(found) == 0 {
		return ""
	}
	return filepath.Join(folder, found[0])
}

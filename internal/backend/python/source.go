package python

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/volley-inference/volley/internal/backend/pyenv"
	"github.com/volley-inference/volley/internal/config/setting"
)

// Kind is a way in which a model is stored.
type Kind string

// The kinds, as the host names them.
const (
	Pickle   Kind = "pickle"
	Skops    Kind = "skops"
	CatBoost Kind = "catboost"
	MLflow   Kind = "mlflow"
	function Kind = "function"
)

// MLflowFile marks the folder of an MLflow model.
const MLflowFile = "MLmodel"

// Source says what to load.
type Source struct {
	Kind Kind
	// Path is a file or a folder. That of a function may be the name of a module.
	Path string
	// Name is the function's.
	Name string
}

var pickleEnding = regexp.MustCompile(`(?i)\.(joblib|pkl|pickle)(\.(gz|bz2|xz|lzma|z))?$`)

// KindOf goes by a file's ending, and is empty for any other file.
func KindOf(path string) Kind {
	if pickleEnding.MatchString(path) {
		return Pickle
	}
	return map[string]Kind{".skops": Skops, ".cbm": CatBoost}[strings.ToLower(filepath.Ext(path))]
}

// FunctionPrefix starts the address of a function.
const FunctionPrefix = "python:"

// ParseFunction reads python:FILE.py:NAME or python:MODULE:NAME.
func ParseFunction(ref string) (Source, error) {
	rest := strings.TrimPrefix(ref, FunctionPrefix)
	at := strings.LastIndex(rest, ":")
	if at < 1 || at == len(rest)-1 {
		return Source{}, fmt.Errorf("name the function too, as in %sFILE.py:NAME or %[1]sMODULE:NAME", FunctionPrefix)
	}
	return Source{Kind: function, Path: rest[:at], Name: rest[at+1:]}, nil
}

// CacheFolder is what Python writes beside code that it imports.
const CacheFolder = "__pycache__"

// Stamp changes when a model's file does, or any in its folder but for Python's cache.
func Stamp(path string) (stamp string) {
	resolved, _ := filepath.EvalSymlinks(path)
	_ = filepath.WalkDir(resolved, func(name string, _ fs.DirEntry, _ error) error {
		if filepath.Base(name) == CacheFolder {
			return fs.SkipDir
		}
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			stamp += fmt.Sprintln(strings.TrimPrefix(name, resolved), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return stamp
}

func findInterpreter(given string) (string, error) {
	if given == "" {
		return activeInterpreter()
	}
	if info, err := os.Stat(given); err == nil && info.IsDir() {
		given = filepath.Join(given, "bin", "python")
	}
	path, err := exec.LookPath(given)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting.Python, err)
	}
	return path, nil
}

func activeInterpreter() (string, error) {
	var candidates []string
	for _, environment := range pyenv.Folders() {
		candidates = append(candidates, filepath.Join(environment, "bin", "python"))
	}
	for _, candidate := range append(candidates, "python3", "python") {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("it needs Python, and none was found; activate the model's environment, or name it with %s",
		setting.Python)
}

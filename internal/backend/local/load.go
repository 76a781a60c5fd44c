// Package local opens models that run in process: a file, or a folder in Triton's layout.
package local

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/angel"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/layers"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/onnx"
	"github.com/volley-inference/volley/internal/backend/python"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/backend/xgboost"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

const (
	// batchSize is where a larger batch stops making trees any faster.
	batchSize = 1024
)

var modelEndings = []string{".json", ".ubj", ".txt", ".onnx", ".model", ".bst", ".pmml"}

// usualFiles are taken from a folder that has several, in this order.
var usualFiles = []string{"model.onnx", "xgboost.json", "xgboost.ubj", "model.json", "model.ubj", "model.txt"}

// Options say how to load a model.
type Options struct {
	Trees  xgboost.Trees
	ONNX   onnx.Options
	Python python.Options
	Text   text.Options
	// Categorized names the features whose categories the user gives.
	Categorized []string
	Layers      layers.Options
	// VersionSuffix stands for the settings that change the outputs.
	VersionSuffix string

	log *slog.Logger
}

// version is one loaded model.
type version struct {
	model.Model
	spec        model.Spec
	description string
	// label is its version without the suffix.
	label        string
	preprocessor images.Preprocessor
	close        func() error
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// load opens a file, or the folder of one version.
func load(path string, config modelconfig.Config, options Options, log *slog.Logger) (*version, error) {
	options.log = log
	if exists(path, python.MLflowFile) && config.GetDefaultModelFilename() == "" {
		return loadMLflow(path, config, options)
	}
	if graph := graphIn(path); graph != "" && config.Config == nil {
		return loadHuggingFace(path, graph, options)
	}
	file, err := modelFile(path, config)
	if err != nil {
		return nil, err
	}
	v, err := loadConfigured(file, config, options)
	if err != nil && file != path {
		err = fmt.Errorf("%s: %w", filepath.Base(file), err)
	}
	return v, err
}

func loadConfigured(file string, config modelconfig.Config, options Options) (*version, error) {
	v, notes, err := loadFile(file, config, options)
	warn(options.log, notes)
	if err != nil {
		return nil, err
	}
	if err := v.configure(config); err != nil {
		return nil, errors.Join(err, v.close())
	}
	return v, nil
}

func warn(log *slog.Logger, notes []string) {
	for _, note := range notes {
		log.Warn(note)
	}
}

// modelFile returns the folder itself for an Angel model.
func modelFile(path string, config modelconfig.Config) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if !info.IsDir() || exists(path, angel.GraphFile) {
		return path, nil
	}
	if name := cmp.Or(config.GetDefaultModelFilename(), filFiles[parameter(config, "model_type")]); name != "" {
		return filepath.Join(path, filepath.Base(name)), nil
	}
	entries, err := os.ReadDir(path)
	var found, forPython []string
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains(modelEndings, filepath.Ext(name)) && name[0] != '.' {
			found = append(found, name)
		}
		if python.KindOf(name) != "" && name[0] != '.' {
			forPython = append(forPython, name)
		}
	}
	for _, usual := range usualFiles {
		if slices.Contains(found, usual) {
			return filepath.Join(path, usual), nil
		}
	}
	if len(forPython) > 0 {
		// Such a model comes with notes and settings in text and JSON.
		found = slices.DeleteFunc(found, func(name string) bool { return !isNative(filepath.Join(path, name)) })
		if len(found) == 0 {
			found = forPython
		}
	}
	if err != nil || len(found) != 1 {
		return "", cmp.Or(err,
			fmt.Errorf(
				"it needs one model file, and has %s; name it with default_model_filename in %s, or give its path",
				errtext.List(found), modelconfig.FileName))
	}
	return filepath.Join(path, found[0]), nil
}

// configure applies a config.pbtxt, if there is one.
func (v *version) configure(config modelconfig.Config) error {
	layout, err := config.Layout(false)
	if err != nil {
		return fmt.Errorf("%s: %w", modelconfig.FileName, err)
	}
	if limit := int(config.GetMaxBatchSize()); limit > 0 && v.spec.MaxBatchSize == 0 {
		v.spec.MaxBatchSize = limit
		v.spec.BatchSize = min(limit, cmp.Or(layout.BatchSize, v.spec.BatchSize))
	}
	if layout.Sequence != nil {
		return errors.New("it uses sequence batching, which does not run in process; serve it with Triton")
	}
	if config.GetBackend() == "fil" {
		return v.actAsFIL(config, layout)
	}
	for _, in := range layout.Inputs {
		at := slices.IndexFunc(v.spec.Inputs, func(own model.TensorSpec) bool { return own.Name == in.Name })
		if at < 0 {
			return fmt.Errorf("%s names input %q, which the model lacks", modelconfig.FileName, in.Name)
		}
		v.spec.Inputs[at].Image = in.Image
	}
	output, file := config.Labelled()
	if file == "" {
		return nil
	}
	names, err := added.ReadLabels(filepath.Join(config.Folder, filepath.Base(file)))
	v.Model = labelled{v.Model, added.Classes{Names: names, Type: model.Text, Probabilities: output, MayRename: true}}
	return err
}

// labelled is a graph whose classes are named in a file beside it.
type labelled struct {
	model.Model
	classes added.Classes
}

func (l labelled) Classes() added.Classes { return l.classes }

// digest names the content of files or folders, for a model with no version number.
func digest(paths ...string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		if err := copyContent(hash, path); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}

func copyContent(hash io.Writer, path string) error {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return filepath.WalkDir(resolved, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == python.CacheFolder {
			return fs.SkipDir
		}
		info, statErr := os.Stat(name)
		isFile := statErr == nil && info.Mode().IsRegular()
		isHidden := entry.Name()[0] == '.' && name != resolved
		if !isFile || isHidden {
			return nil
		}
		file, err := os.Open(name)
		if err == nil {
			_, err = io.Copy(hash, file)
			err = errors.Join(err, file.Close())
		}
		return err
	})
}

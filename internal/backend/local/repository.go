package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/backend/angel"
	"github.com/volley-inference/volley/internal/backend/layers"
	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/python"
	"github.com/volley-inference/volley/model"
)

const pollEvery = 500 * time.Millisecond

// Model is a model on disk. From a folder of numbered versions it serves the
// highest that its version_policy allows and that loads.
type Model struct {
	// folder is empty for a model that has only one version.
	name, folder string
	options      Options
	log          *slog.Logger

	mu      sync.RWMutex
	current *version

	// These are for one goroutine: stamp is that of the current version, and the
	// maps hold the stamps of versions as last seen, and as they failed to load.
	stamp        string
	seen, broken map[int64]string
	// held has loaded, but was not accepted. It is tried again at retryAt.
	held    *candidate
	retryAt time.Time

	// problem says why a higher version does not serve.
	problem atomic.Pointer[error]
}

// Open loads a file, the folder of one version, or a folder of versions.
func Open(path string, options Options, log *slog.Logger) (*Model, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	m := &Model{
		name:    filepath.Base(absolute),
		options: options,
		log:     log,
		seen:    map[int64]string{},
		broken:  map[int64]string{},
	}
	if m.name == angel.GraphFile || m.name == modelconfig.FileName || m.name == python.MLflowFile {
		return Open(filepath.Dir(path), options, log)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	number, notNumber := strconv.ParseUint(m.name, 10, 63)
	switch {
	case !info.IsDir():
		m.name = strings.TrimSuffix(m.name, filepath.Ext(m.name))
		return m, m.loadOnly(path, modelconfig.Config{}, "")
	case notNumber == nil && len(versionsIn(path)) == 0:
		m.name = filepath.Base(filepath.Dir(absolute))
		config, err := readConfig(filepath.Dir(absolute))
		if err != nil {
			return nil, err
		}
		return m, m.loadOnly(path, config, strconv.FormatUint(number, 10))
	case len(versionsIn(path)) == 0 && !exists(path, modelconfig.FileName):
		return m, m.loadOnly(path, modelconfig.Config{}, "")
	}
	m.folder = path
	next, err := m.findNext(false)
	if next == nil {
		return nil, err
	}
	m.report(err)
	m.current = next.version
	m.stamp = next.stamp
	return m, nil
}

func (m *Model) loadOnly(path string, config modelconfig.Config, number string) (err error) {
	m.current, err = load(path, config, m.options, m.log)
	if err != nil {
		return err
	}
	if number == "" {
		number, err = digest(path)
	}
	if err != nil {
		return errors.Join(err, m.current.close())
	}
	return m.label(m.current, number)
}

// label gives a version its name and its layers, and closes it if it cannot have those.
func (m *Model) label(v *version, number string) error {
	v.spec.Name = m.name
	v.label = number
	v.spec.Version = number + m.options.VersionSuffix
	around, err := layers.New(v.Model, v.spec, v.preprocessor, m.options.Layers)
	if err != nil {
		return errors.Join(err, v.close())
	}
	if !around.IsEmpty() {
		v.Model = around.Wrap(v.Model)
		v.spec = v.Model.Spec()
		v.description += around.Description
	}
	return nil
}

func readConfig(folder string) (modelconfig.Config, error) {
	config, err := modelconfig.Read(filepath.Join(folder, modelconfig.FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	} else if err != nil {
		return config, err
	}
	runtime := cmp.Or(config.GetBackend(), config.GetPlatform())
	if !slices.Contains([]string{"", "fil", "onnxruntime", "onnxruntime_onnx"}, runtime) {
		return config, fmt.Errorf("its backend, %q, does not run in process, as only fil and onnxruntime do; "+
			"serve it with Triton, and give its grpc:// address", runtime)
	}
	return config, config.CheckFolder(folder)
}

// versionsIn lists the numbered folders, highest first.
func versionsIn(folder string) (numbers []int64) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		number, err := strconv.ParseInt(entry.Name(), 10, 64)
		isNumber := err == nil && strconv.FormatInt(max(0, number), 10) == entry.Name()
		info, err := os.Stat(filepath.Join(folder, entry.Name()))
		if isNumber && err == nil && info.IsDir() {
			numbers = append(numbers, number)
		}
	}
	slices.SortFunc(numbers, func(a, b int64) int { return cmp.Compare(b, a) })
	return numbers
}

// stampOf changes when a version's files do, or the configuration.
func stampOf(folder string, number int64) string {
	name := strconv.FormatInt(number, 10)
	files := python.Stamp(filepath.Join(folder, name))
	config := python.Stamp(filepath.Join(folder, modelconfig.FileName))
	return fmt.Sprintln(name, files, config)
}

type candidate struct {
	*version
	number int64
	stamp  string
}

// findNext returns a version to serve in place of the current one, if there is
// one, and the reasons why higher ones are not. If patient, it leaves a version
// alone until its files have stopped changing.
func (m *Model) findNext(patient bool) (_ *candidate, failures error) {
	config, err := readConfig(m.folder)
	if err != nil {
		return nil, err
	}
	numbers := versionsIn(m.folder)
	if specific := config.GetVersionPolicy().GetSpecific(); specific != nil {
		numbers = slices.DeleteFunc(numbers, func(n int64) bool { return !slices.Contains(specific.GetVersions(), n) })
	}
	if len(numbers) == 0 {
		return nil, errors.New(
			"it has no version that its version_policy allows; put the model's file in a numbered folder, such as 1/")
	}
	for _, number := range numbers {
		stamp := stampOf(m.folder, number)
		before := m.seen[number]
		m.seen[number] = stamp
		switch {
		case stamp == m.stamp:
			return nil, failures
		case stamp == m.broken[number] && m.serves(number), patient && stamp != before && m.serves(number):
			// What was loaded from there before is still good.
			return nil, failures
		case stamp == m.broken[number], patient && stamp != before:
			continue
		}
		name := strconv.FormatInt(number, 10)
		v, err := load(filepath.Join(m.folder, name), config, m.options, m.log)
		if err == nil {
			err = m.label(v, name)
		}
		if err == nil {
			return &candidate{v, number, stamp}, failures
		}
		m.broken[number] = stamp
		failures = errors.Join(failures, fmt.Errorf("version %d: %w", number, err))
		if m.serves(number) {
			break
		}
	}
	return nil, failures
}

func (m *Model) serves(number int64) bool {
	return m.current != nil && m.current.label == strconv.FormatInt(number, 10)
}

func (m *Model) swap(next *candidate) {
	m.mu.Lock()
	old := m.current
	m.current = next.version
	m.stamp = next.stamp
	m.mu.Unlock()
	_ = old.close()
	if m.held != nil && m.held.number <= next.number {
		m.dropHeld()
	}
	m.log.Info("serving another version", "model", m.name, "version", next.spec.Version)
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.current.spec
}

// Describe says, for people, what a Python model is and where it runs.
func (m *Model) Describe() string { return m.current.description }

// Infer implements model.Model.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	reply, err := m.current.Infer(ctx, inputs)
	reply.Version = m.current.spec.Version
	return reply, err
}

// Close frees the model.
func (m *Model) Close() error {
	m.dropHeld()
	return m.current.close()
}

package python

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/volley-inference/volley/model"
)

//go:embed host/*.py
var hostFiles embed.FS

// loadTimeout is generous, as a large model may come from a slow disk.
const loadTimeout = 10 * time.Minute

// threadVariables limit the threads of the libraries that read them.
var threadVariables = []string{
	"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS",
	"NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS",
}

var errChanged = fmt.Errorf("%w: its files have changed since it was loaded, so no further process can load it; "+
	"start the worker again, and put new versions in a folder of versions", model.ErrMisconfigured)

// launcher starts the processes of one model.
type launcher struct {
	source        Source
	interpreter   string
	threads       int
	trusted       []string
	maxReplyBytes int
	log           *modelLog
	// stamp is that of the files in stamped, as the first process has loaded them.
	stamped []string
	stamp   string
}

// launchFirst notes which files the model is in.
func (l *launcher) launchFirst() (*process, answer, error) {
	l.stamped = []string{l.source.Path}
	l.stamp = l.stampNow()
	p, loaded, err := l.launch(context.Background())
	if err == nil && len(loaded.Files) > 0 {
		l.stamped = loaded.Files
		l.stamp = l.stampNow()
	}
	return p, loaded, err
}

func (l *launcher) stampNow() (stamp string) {
	for _, path := range l.stamped {
		stamp += Stamp(path)
	}
	return stamp
}

// launchAnother never lets another model answer under this one's version.
func (l *launcher) launchAnother(ctx context.Context) (*process, error) {
	if l.stampNow() != l.stamp {
		return nil, errChanged
	}
	p, _, err := l.launch(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: starting Python: %w", model.ErrUnavailable, err)
	}
	if l.stampNow() != l.stamp {
		p.kill()
		return nil, errChanged
	}
	return p, nil
}

// launch returns when the model is loaded.
func (l *launcher) launch(ctx context.Context) (*process, answer, error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	p, err := start(l.command(), l.log)
	if err != nil {
		return nil, answer{}, err
	}
	settings, _ := json.Marshal(map[string]any{
		"kind": l.source.Kind, "model": l.source.Path, "name": l.source.Name, "threads": l.threads,
		"trusted": l.trusted,
	})
	loaded, err := p.call(ctx, [][]byte{settings}, l.maxReplyBytes)
	if err == nil && loaded.Error != "" {
		p.kill()
		err = errors.New(strings.TrimSuffix(loaded.Error+"; "+loaded.Advice, "; "))
		if loaded.Advice == "" && !loaded.Misfit {
			l.log.exception(loaded)
		}
	}
	return p, loaded, err
}

func (l *launcher) command() *exec.Cmd {
	command := exec.Command(l.interpreter, "-u", "-c", "import sys; exec(sys.stdin.read())")
	command.Stdin = strings.NewReader(script())
	// Of two values the later holds, and so the user's own.
	command.Env = []string{
		"MLFLOW_DISABLE_TELEMETRY=true",
		// These keep glibc from giving a batch's memory back, only to fault it in again for the next.
		"MALLOC_MMAP_THRESHOLD_=33554432", "MALLOC_TRIM_THRESHOLD_=268435456",
	}
	for _, variable := range threadVariables {
		command.Env = append(command.Env, variable+"="+strconv.Itoa(l.threads))
	}
	command.Env = append(command.Env, os.Environ()...)
	return command
}

// script is the boot file, and a call that gives it the others.
func script() string {
	sources := map[string]string{}
	entries, _ := hostFiles.ReadDir("host")
	for _, entry := range entries {
		text, _ := hostFiles.ReadFile("host/" + entry.Name())
		sources[strings.TrimSuffix(entry.Name(), ".py")] = string(text)
	}
	// An object of strings in JSON is also one in Python.
	literal, _ := json.Marshal(sources)
	return fmt.Sprintf("%s\nstart(%s)\n", sources["volley_boot"], literal)
}

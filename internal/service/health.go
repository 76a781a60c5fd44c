package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/report/telemetry"
)

// readyTimeout is how long a model's server may take to say that it is ready.
const readyTimeout = 2 * time.Second

// observe starts the telemetry, and the listener if there is one.
func (p *process) observe(ctx context.Context) (stop func(), err error) {
	if p.Pprof && p.Listen == "" {
		return nil, config.Usage("--pprof needs --listen")
	}
	providers, err := telemetry.Start(ctx, p.version, p.Listen != "", p.Log)
	if err != nil {
		return nil, err
	}
	if p.Listen == "" {
		return providers.Stop, nil
	}
	server, err := providers.Serve(telemetry.Listener{Address: p.Listen, Pprof: p.Pprof, Ready: p.ready}, p.Log)
	if err != nil {
		providers.Stop()
		return nil, err
	}
	stop = func() {
		_ = server.Close()
		providers.Stop()
	}
	return stop, nil
}

func (p *process) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	problems := make([]error, len(p.supervisors))
	var asking sync.WaitGroup
	for i, s := range p.supervisors {
		asking.Go(func() { problems[i] = s.ready(ctx) })
	}
	asking.Wait()
	return errors.Join(problems...)
}

// ready also asks the model's server, of which an idle pipeline knows nothing.
func (s *supervisor) ready(ctx context.Context) error {
	status := s.status.Load()
	if status == nil {
		return s.whyNotRunning()
	}
	problem := (*status)().Problem
	if served, ok := s.opened.(backend.Served); ok && problem == nil {
		problem = served.Ready(ctx)
		if problem != nil {
			problem = fmt.Errorf("the model is away: %w", problem)
		}
	}
	if problem != nil {
		return fmt.Errorf("pipeline %s: %w", s.Pipeline.Name, problem)
	}
	return nil
}

func (p *process) describe() (workers []roster.Worker) {
	host, _ := os.Hostname()
	for _, s := range p.supervisors {
		w := roster.Worker{ID: fmt.Sprint(host, ":", os.Getpid()), Version: p.version, Time: time.Now()}
		problem := s.describe(&w)
		if problem != nil {
			w.Problem = strings.ReplaceAll(problem.Error(), "\n", "; ")
		}
		if s.Pipeline.Rescore != nil {
			w.Pipeline += "-rescore"
		}
		workers = append(workers, w)
	}
	return workers
}

func (s *supervisor) describe(w *roster.Worker) (problem error) {
	read := s.status.Load()
	if read == nil {
		w.Pipeline = s.expectedName
		return s.whyNotRunning()
	}
	status := (*read)()
	w.Pipeline = s.Pipeline.Name
	w.Model = s.opened.Spec().Name
	w.ModelVersion = status.ModelVersion
	w.Scored = status.Scored
	w.Failed = status.Failed
	w.Skipped = status.Skipped
	w.Scoring = status.Scoring
	w.Storing = status.Storing
	w.Figures = status.Figures
	problem = errors.Join(status.Problem, status.Warning)
	if s.rollout != nil {
		return errors.Join(problem, s.rollout.Problem())
	}
	return problem
}

func (s *supervisor) whyNotRunning() error {
	if _, err := s.waiting.Current(); err != nil {
		return fmt.Errorf("the model is away: %w", err)
	}
	return errors.New("starting")
}

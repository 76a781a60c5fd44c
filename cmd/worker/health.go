package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/telemetry"
)

// readyTimeout is how long a model's server may take to say that it is ready.
const readyTimeout = 2 * time.Second

// services are the pipelines of one process.
type services []*service

// observe starts the telemetry, and the listener if there is one.
func (all services) observe(ctx context.Context, process setup) (stop func(), err error) {
	if process.Pprof && process.Listen == "" {
		return nil, config.Usage("--pprof needs --listen")
	}
	t, err := telemetry.Start(ctx, version(), process.Listen != "", process.log)
	if err != nil {
		return nil, err
	} else if process.Listen == "" {
		return t.Stop, nil
	}
	server, err := t.Serve(telemetry.Listener{Address: process.Listen, Pprof: process.Pprof, Ready: all.ready}, process.log)
	return func() { _ = server.Close(); t.Stop() }, err
}

func (all services) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	problems := make([]error, len(all))
	var asking sync.WaitGroup
	for i, s := range all {
		asking.Go(func() { problems[i] = s.ready(ctx) })
	}
	asking.Wait()
	return errors.Join(problems...)
}

// ready also asks the model's server, of which an idle pipeline knows nothing.
func (s *service) ready(ctx context.Context) error {
	status := s.status.Load()
	if status == nil {
		if _, err := s.waiting.Current(); err != nil {
			return fmt.Errorf("the model is away: %w", err)
		}
		return errors.New("starting")
	}
	problem := (*status)().Problem
	if served, ok := s.opened.(backend.Served); ok && problem == nil {
		if problem = served.Ready(ctx); problem != nil {
			problem = fmt.Errorf("the model is away: %w", problem)
		}
	}
	if problem != nil {
		return fmt.Errorf("pipeline %s: %w", s.Pipeline.Name, problem)
	}
	return nil
}

func (all services) describe() (workers []roster.Worker) {
	host, _ := os.Hostname()
	for _, s := range all {
		read := s.status.Load()
		if read == nil {
			continue
		}
		status := (*read)()
		w := roster.Worker{
			ID: fmt.Sprint(host, ":", os.Getpid()), Version: version(), Time: time.Now(),
			Pipeline: s.Pipeline.Name, Model: s.opened.Spec().Name, ModelVersion: status.ModelVersion,
			Scored: status.Scored, Failed: status.Failed, Scoring: status.Scoring, Storing: status.Storing,
		}
		if s.Pipeline.Rescore != nil {
			w.Pipeline += "-rescore"
		}
		if status.Problem != nil {
			w.Problem = status.Problem.Error()
		}
		workers = append(workers, w)
	}
	return workers
}

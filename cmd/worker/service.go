package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/outage"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

// service is one pipeline of worker run, from before its model answers to its end.
type service struct {
	setup
	// names holds those of all pipelines in the process.
	names   *sync.Map
	waiting *outage.Log
	opened  backend.Model
	// status is nil until the pipeline runs. All else is fixed by then.
	status atomic.Pointer[func() pipeline.Status]
}

// open loads the model, and vets the settings against it.
func (s *service) open(ctx context.Context, patience time.Duration) (err error) {
	if s.opened, err = s.openModel(ctx, patience, s.waiting); err != nil {
		return err
	}
	s.Pipeline.Name = cmp.Or(s.Pipeline.Name, streams.Name(s.opened.Spec().Name))
	if _, taken := s.names.LoadOrStore(s.Pipeline.Name, true); taken {
		return config.Usage("two pipelines are called %q; give each a name of its own", s.Pipeline.Name)
	}
	if _, err := pipeline.Check(ctx, s.Pipeline); err != nil {
		return config.Usage("%w", err)
	}
	return nil
}

func (s *service) close() {
	if s.opened != nil {
		_ = s.opened.Close()
	}
}

func (s *service) serve(ctx context.Context, b *broker.Broker) error {
	var err error
	if s.opened == nil {
		err = s.open(ctx, 0)
	}
	if err == nil {
		err = streams.Patiently(ctx, s.log, func() error { return s.attach(ctx, b) })
	}
	if err == nil {
		err = s.openSinks(ctx)
	}
	defer s.closeSinks()
	if err != nil {
		return ignoreIfStopped(ctx, err)
	}
	s.Pipeline.Started = func(status func() pipeline.Status) { s.status.Store(&status) }
	for again := true; again && err == nil; {
		again, err = s.runUntilReshaped(ctx)
	}
	if err != nil {
		return fmt.Errorf("pipeline %s: %w", s.Pipeline.Name, err)
	}
	return nil
}

func ignoreIfStopped(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// runUntilReshaped drains the pipeline when a version comes that has other
// inputs or outputs, and then reports that it should run again.
func (s *service) runUntilReshaped(ctx context.Context) (again bool, err error) {
	versioned, ok := s.opened.(backend.Versioned)
	if !ok {
		return false, pipeline.Run(ctx, s.Pipeline)
	}
	running, stop := context.WithCancel(ctx)
	swaps := make(chan func(), 1)
	go func() {
		swap := versioned.Watch(running, func(spec model.Spec) error { return s.checkSpec(running, spec) })
		if swaps <- swap; swap != nil {
			stop()
		}
	}()
	err = pipeline.Run(running, s.Pipeline)
	stop()
	swap := <-swaps
	if swap != nil {
		swap()
	}
	return swap != nil && ctx.Err() == nil, err
}

func (s *service) checkSpec(ctx context.Context, spec model.Spec) error {
	trial := s.Pipeline
	trial.JetStream, trial.Model = nil, withSpec{s.opened, spec}
	_, err := pipeline.Check(ctx, trial)
	return err
}

type withSpec struct {
	model.Model
	spec model.Spec
}

func (w withSpec) Spec() model.Spec { return w.spec }

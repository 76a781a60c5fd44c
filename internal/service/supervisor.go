package service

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
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/jet/sendfiles"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/pipeline"
)

// supervisor runs one pipeline, from before its model answers to its end.
type supervisor struct {
	Setup
	// names holds those of all pipelines in the process.
	names        *sync.Map
	waiting      *outage.Log
	opened       backend.Model
	closeSeconds func()
	// rollout is nil unless the model is a folder of versions.
	rollout *rollout
	// expectedName is the pipeline's, as far as that is known before its model answers.
	expectedName string
	// toSend is published to the input when the pipeline first starts.
	toSend []files.Source

	// status is nil until the pipeline runs. All else is fixed by then.
	status  atomic.Pointer[func() pipeline.Status]
	summary Summary
}

// open loads the model, and vets the settings against it.
func (s *supervisor) open(ctx context.Context, patience time.Duration) (err error) {
	s.opened, err = s.openModel(ctx, patience, s.waiting)
	if err != nil {
		return err
	}
	s.Pipeline.Name = cmp.Or(s.Pipeline.Name, streams.Name(s.opened.Spec().Name))
	if _, taken := s.names.LoadOrStore(s.Pipeline.Name, true); taken {
		return config.Usage("two pipelines are called %q; give each a name of its own", s.Pipeline.Name)
	}
	if _, err := s.FindBaseline(ctx); err != nil {
		return err
	}
	s.closeSeconds, err = s.OpenShadowAndCanary()
	if err != nil {
		return err
	}
	if _, err := pipeline.Check(ctx, s.Pipeline); err != nil {
		return config.Usage("%w", err)
	}
	return nil
}

// awaitModel is open for a server that is away. The metrics show the wait.
func (s *supervisor) awaitModel(ctx context.Context) error {
	set := metrics.NewSet(s.expectedName)
	set.Up(func(report metrics.Report) { report(0, "component", "model") })
	stop, err := set.Start()
	if err != nil {
		return err
	}
	defer stop()
	return s.open(ctx, s.Pipeline.GiveUpAfter)
}

func (s *supervisor) close() {
	if s.opened != nil {
		_ = s.opened.Close()
	}
	if s.closeSeconds != nil {
		s.closeSeconds()
	}
}

func (s *supervisor) serve(ctx context.Context, b *broker.Broker) error {
	if s.opened == nil {
		if err := s.awaitModel(ctx); err != nil {
			return ignoreIfStopped(ctx, err)
		}
	}
	s.Pipeline.JetStream = b.JetStream
	defer s.Named.Close()
	if err := s.Named.Open(ctx, b.JetStream); err != nil {
		return ignoreIfStopped(ctx, err)
	}
	if versioned, ok := s.opened.(backend.Versioned); ok && versioned.HasVersions() {
		s.rollout = newRollout(ctx, versioned, s.Pipeline)
		s.Pipeline.Model = s.rollout
	}
	if s.Baseline != "" {
		s.Pipeline.Baseline = s.ProfileBaseline
	}
	for {
		again, err := s.runUntilReshaped(ctx)
		if err != nil {
			return fmt.Errorf("pipeline %s: %w", s.Pipeline.Name, err)
		}
		if !again {
			return nil
		}
	}
}

func ignoreIfStopped(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// runUntilReshaped drains the pipeline when a version comes that has other
// inputs or outputs, and then reports that it should run again.
func (s *supervisor) runUntilReshaped(ctx context.Context) (again bool, err error) {
	if s.rollout == nil {
		return false, s.runOnce(ctx, ctx)
	}
	running, stop := context.WithCancel(ctx)
	var swap func()
	var watching sync.WaitGroup
	watching.Go(func() {
		swap = s.rollout.watch(running)
		if swap != nil {
			stop()
		}
	})
	err = s.runOnce(ctx, running)
	stop()
	watching.Wait()
	if swap == nil {
		return false, err
	}
	swap()
	return ctx.Err() == nil, err
}

// runOnce runs the pipeline until running ends. Only ctx ends the sending, as a
// new version of the model is no reason to.
func (s *supervisor) runOnce(ctx, running context.Context) error {
	running, stop := context.WithCancel(running)
	defer stop()
	var sendErr error
	var status func() pipeline.Status
	config := s.Pipeline
	config.Started = func(read func() pipeline.Status) {
		status = read
		s.status.Store(&read)
		sendErr = s.send(ctx)
		if sendErr != nil {
			stop()
		}
	}
	err := pipeline.Run(running, config)
	if status != nil {
		s.summary.add(status())
	}
	return errors.Join(sendErr, err)
}

func (s *supervisor) send(ctx context.Context) error {
	sources := s.toSend
	s.toSend = nil
	if len(sources) == 0 {
		return nil
	}
	js := s.Pipeline.JetStream
	subject := cmp.Or(s.Pipeline.Input, wire.Subject(s.Pipeline.Name, "in"))
	stream, err := streams.Find(ctx, js, subject)
	if err != nil {
		return err
	}
	sender, err := send.New(js, stream, subject, s.Log)
	if err != nil {
		return err
	}
	defer sender.Close()
	as := sendfiles.Options{MaxRows: sendfiles.DefaultRows}
	sent, err := sendfiles.All(ctx, sender, sources, s.ReadOptions(), as)
	if err != nil {
		return fmt.Errorf("--send: %w", err)
	}
	s.Log.Info("sent", "rows", sent.Rows, "messages", sent.Messages, "subject", subject)
	return nil
}

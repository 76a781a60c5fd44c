// Package service supervises the pipelines of one process: it opens their models,
// sinks and broker, restarts a pipeline for a model of a new shape, and says
// whether all is ready.
package service

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

// Config describes a process.
type Config struct {
	// Setups has one for each pipeline. The first also has the settings of the process.
	Setups []Setup
	// Send is published to the input of the first pipeline, before that is read.
	Send []files.Source
	// Version is the program's.
	Version string
}

// Summary is what one pipeline did.
type Summary struct {
	Pipeline                                         string
	Scored, Failed, Skipped, DeadLetters, Unreadable int64
	Loss                                             error
}

func (s *Summary) add(status pipeline.Status) {
	s.Scored += status.Scored
	s.Failed += status.Failed
	s.Skipped += status.Skipped
	s.DeadLetters += status.DeadLetters
	s.Unreadable += status.Unreadable
	s.Loss = errors.Join(s.Loss, status.Loss)
}

// process is the pipelines that run side by side.
type process struct {
	Setup
	version     string
	supervisors []*supervisor
}

// Run returns when all pipelines have ended, or one has failed.
func Run(ctx context.Context, c Config) ([]Summary, error) {
	p, err := newProcess(c)
	if err != nil {
		return nil, err
	}
	defer p.close()
	stopObserving, err := p.observe(ctx)
	if err != nil {
		return nil, err
	}
	defer stopObserving()

	for _, s := range p.supervisors {
		// Mistakes show before a broker starts, and a server that is away holds up no other pipeline.
		err := s.open(ctx, NoPatience)
		if err != nil && !errors.Is(err, model.ErrUnavailable) {
			return nil, ignoreIfStopped(ctx, err)
		}
		s.expectedName = cmp.Or(s.Pipeline.Name, streams.Name(backend.NameIn(s.Model)))
	}
	p.TuneCollector(ctx)

	b, err := p.connectOrStart()
	if err != nil {
		return nil, err
	}
	defer b.Close()
	p.Log.Info("connected", "nats", b.URL)
	if err := roster.Answer(b.Conn(), p.describe); err != nil {
		return nil, err
	}
	return p.serve(ctx, b)
}

func newProcess(c Config) (*process, error) {
	p := &process{Setup: c.Setups[0], version: c.Version}
	count := len(c.Setups)
	if memory := p.Pipeline.Memory; count > 1 && memory/count < plan.MinMemory {
		return nil, config.Usage("--memory is %d MiB, and %d pipelines need %d MiB or more",
			memory>>20, count, count*plan.MinMemory>>20)
	}
	names := &sync.Map{}
	for _, setup := range c.Setups {
		setup.Pipeline.Memory /= count
		if err := setup.ParseSinks(); err != nil {
			return nil, err
		}
		p.supervisors = append(p.supervisors, &supervisor{Setup: setup, names: names, waiting: setup.newWaitLog()})
	}
	p.supervisors[0].toSend = c.Send
	return p, nil
}

func (p *process) connectOrStart() (*broker.Broker, error) {
	b, err := p.ConnectIfAsked()
	if b != nil || err != nil {
		return b, err
	}
	return broker.Start(p.Embedded, p.Log)
}

func (p *process) serve(ctx context.Context, b *broker.Broker) ([]Summary, error) {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range p.supervisors {
		group.Go(func() error { return s.serve(ctx, b) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var summaries []Summary
	for _, s := range p.supervisors {
		s.summary.Pipeline = s.Pipeline.Name
		summaries = append(summaries, s.summary)
	}
	return summaries, nil
}

func (p *process) close() {
	for _, s := range p.supervisors {
		s.close()
	}
}

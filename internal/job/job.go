// Package job scores files: it feeds their rows to a pipeline through
// JetStream, and writes the results in the order of the input.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/pipeline"
)

// Config describes a job.
type Config struct {
	JetStream jetstream.JetStream
	// Pipeline is run for the job, on a stream of its own. If it has no Model,
	// the job feeds the workers that run under its Name and Input instead.
	Pipeline pipeline.Config
	// InMemory keeps the job's own stream off the disk.
	InMemory bool

	Sources []files.Source
	Read    format.ReadOptions
	// Output is a path or an s3:// address. Empty writes to Stdout.
	Output string
	Stdout io.Writer
	Write  format.WriteOptions
	// Settings is all that shapes the results besides the input and the model's
	// version. A job is resumed only under the same.
	Settings string

	// Progress is told of the rows written, and of their share of the input.
	Progress func(rows int64, share float64)
	Log      *slog.Logger
}

type job struct {
	Config
	id       string
	route    streams.Route
	features map[string][]string
	output   *output
	inFlight *inFlight
}

// errOutdated says that what an earlier run wrote came from another model.
var errOutdated = errors.New("the model has changed since the job was interrupted")

// Run scores all rows, or else leaves the output as it was. After an error or a
// kill, the same Config goes on from the last checkpoint.
func Run(ctx context.Context, config Config) (*Summary, error) {
	began := time.Now()
	config.Read.Rows = chunkRows(config.Pipeline)
	features, err := precheck(config)
	if err != nil {
		return nil, err
	}
	out, err := openOutput(ctx, config)
	if err != nil {
		return nil, err
	}
	defer out.close()
	run := func() error { return (&job{Config: config, id: nuid.Next(), features: features, output: out}).run(ctx) }
	if err = run(); errors.Is(err, errOutdated) {
		config.Log.Warn("starting afresh: " + err.Error())
		if err = out.restart(); err == nil {
			err = run()
		}
	}
	if err == nil {
		err = out.finish(ctx)
	}
	if err != nil {
		return nil, out.explain(err)
	}
	return out.state.Summary.finish(time.Since(began)), nil
}

// chunkRows is a few batches, so that little is lost with a kill.
func chunkRows(p pipeline.Config) int {
	if p.Model == nil {
		return cmp.Or(p.MaxBatchSize, 1024)
	}
	spec := p.Model.Spec()
	return min(max(4*cmp.Or(p.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, 64), 64), 8192)
}

func (j *job) run(ctx context.Context) error {
	connect := j.findWorkers
	if j.Pipeline.Model != nil {
		connect = j.createStream
	}
	disconnect, err := connect(ctx)
	if err != nil {
		return err
	}
	disconnect = sync.OnceFunc(disconnect)
	defer disconnect()
	arrivals, stop, err := j.listen(ctx)
	if err != nil {
		return err
	}
	defer stop()

	group, ctx := errgroup.WithContext(ctx)
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	ready := make(chan struct{})
	if j.Pipeline.Model == nil {
		close(ready)
	} else {
		group.Go(func() error { return pipeline.Run(ctx, j.ownPipeline(ready)) })
	}
	// A read of a pipe cannot be interrupted, so the feeder is not waited for.
	fed := make(chan error, 1)
	go func() { fed <- j.feed(ctx, ready) }()
	group.Go(func() error {
		// Without its stream, the pipeline need not wait for its last pull to run out.
		defer disconnect()
		defer finish()
		return j.collect(ctx, arrivals, fed)
	})
	return group.Wait()
}

func (j *job) ownPipeline(ready chan<- struct{}) pipeline.Config {
	p := j.Pipeline
	p.JetStream, p.Input, p.Output, p.DeadLetter = j.JetStream, j.route.Input, j.route.Output, j.route.DeadLetter
	p.DrainTimeout, p.Started = time.Nanosecond, func(func() pipeline.Status) { close(ready) }
	p.Logger = slog.New(withoutRoutine{j.Log.Handler()})
	return p
}

// withoutRoutine drops what the pipeline says of its subjects, which mean
// nothing to someone who scores a file. The summary reports the failed rows.
type withoutRoutine struct{ slog.Handler }

func (h withoutRoutine) Handle(ctx context.Context, record slog.Record) error {
	routine := false
	record.Attrs(func(a slog.Attr) bool {
		routine = routine || isRoutine(a)
		return true
	})
	if routine {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutRoutine) WithAttrs(attrs []slog.Attr) slog.Handler {
	if slices.ContainsFunc(attrs, isRoutine) {
		return slog.DiscardHandler
	}
	return h
}

func isRoutine(a slog.Attr) bool { return a.Key == "dead_letter" || a.Key == "messages" }

// createStream makes a stream that keeps a message only until it is read.
func (j *job) createStream(ctx context.Context) (remove func(), err error) {
	prefix := "volley-job." + j.id
	j.route = streams.Route{Input: prefix + ".in", Output: prefix + ".out", DeadLetter: prefix + ".dead"}
	j.inFlight = newInFlight(32, 16<<20)
	config := jetstream.StreamConfig{Name: "VOLLEY_JOB_" + j.id, Subjects: []string{prefix + ".*"}, Retention: jetstream.InterestPolicy}
	if j.InMemory {
		config.Storage = jetstream.MemoryStorage
	}
	if _, err := j.JetStream.CreateStream(ctx, config); err != nil {
		return nil, fmt.Errorf("creating the job's stream: %w", err)
	}
	return func() { _ = j.JetStream.DeleteStream(context.WithoutCancel(ctx), config.Name) }, nil
}

func (j *job) findWorkers(ctx context.Context) (_ func(), err error) {
	p := j.Pipeline
	j.inFlight = newInFlight(256, 64<<20)
	if j.route, _, err = streams.Lookup(ctx, j.JetStream, streams.Route{Name: p.Name, Input: p.Input, DeadLetter: p.DeadLetter}); err != nil {
		return nil, err
	}
	if j.route.Output == "" {
		return nil, fmt.Errorf("the workers of %q store their results only in sinks; score through a pipeline that has an --output, or give --model", j.route.Name)
	}
	return func() {}, streams.CheckSubject("--input", j.route.Input, false)
}

// Package job scores files on the engine, and writes the results as one file in
// the order of the input. It needs a broker only to score through one.
package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/figures"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/metrics"
	"github.com/volley-inference/volley/internal/scorer"
	"github.com/volley-inference/volley/internal/stages"
	"github.com/volley-inference/volley/pipeline"
)

// Config describes a job.
type Config struct {
	// Pipeline says how to score. Without a JetStream, its Model is called directly.
	// With both, it is run on a stream of the job's own. Without a Model, the job
	// feeds the workers that run under its Name and Input.
	Pipeline pipeline.Config

	Sources []files.Source
	Read    format.ReadOptions
	// Limit, if not zero, is how many of the first rows are scored.
	Limit int64
	// Output is a path or an s3:// address. Empty writes to Stdout, if that is set.
	Output string
	Stdout io.Writer
	Write  format.WriteOptions
	// Receiver, if set, is given the rows too. The job then cannot be resumed.
	Receiver Receiver
	// Version is the program's, for the output's metadata.
	Version string
	// Settings is all that shapes the results besides the input and the model's
	// version. A job is resumed only under the same.
	Settings string
	// MaxFailed keeps a job in which more rows fail, and none is scored, from replacing the Output.
	MaxFailed Allowance

	// Progress is told of the rows written, and of their share of the input.
	Progress func(rows int64, share float64)
	Log      *slog.Logger
}

// These say that what an earlier run wrote cannot be continued.
var (
	errOutdated     = errors.New("the model has changed since the job was interrupted")
	errOtherColumns = errors.New("the columns have other types than when the job was interrupted")
)

// Run scores all rows, or else leaves the output as it was. After an error or a
// kill, the same Config goes on from the last checkpoint.
func Run(ctx context.Context, config Config) (*Summary, error) {
	began := time.Now()
	config.Log = cmp.Or(config.Log, slog.Default())
	config.Pipeline.Memory = cmp.Or(config.Pipeline.Memory, scorer.DefaultMemory)
	config.Read.Rows = chunkRows(config.Pipeline)
	config.Read.Memory = config.Pipeline.Memory / 8
	config.Read.Learnt = &format.Learnt{}
	config.Pipeline.ShadowWait = stages.ForEver
	known, err := precheck(ctx, config)
	if err != nil {
		return nil, err
	}
	config.Pipeline.Columns, err = known.withTypes(ctx, config)
	if err != nil {
		return nil, err
	}
	if known.isTextFound(config.Pipeline) {
		config.Pipeline.Columns.Features = slices.Collect(maps.Keys(known.features))
	}
	if config.Output == "" && config.Stdout == nil {
		config.Stdout = io.Discard
		config.Write.Format = format.ArrowStream
	}
	out, err := openOutput(ctx, config, known.kept)
	if err != nil {
		return nil, err
	}
	defer out.close()

	err = score(ctx, config, known, out)
	if errors.Is(err, errOutdated) || errors.Is(err, errOtherColumns) {
		config.Log.Warn("starting afresh: " + err.Error())
		err = out.restart()
		if err == nil {
			err = score(ctx, config, known, out)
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
	batchRows := cmp.Or(p.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, 64)
	return min(max(4*batchRows, 64), 8192)
}

// isMetered holds if no call should be made twice for the sake of a kill.
func isMetered(p pipeline.Config) bool { return p.Model != nil && p.Model.Spec().Metered }

// pieceRows is the most in one work. Rows are saved only once all of theirs are scored.
func pieceRows(config Config) int {
	if !isMetered(config.Pipeline) {
		return config.Read.Rows
	}
	spec := config.Pipeline.Model.Spec()
	return cmp.Or(config.Pipeline.MaxBatchSize, spec.BatchSize, spec.MaxBatchSize, config.Read.Rows)
}

// chunksInFlight is higher where each may be one call.
func chunksInFlight(p pipeline.Config) int {
	if isMetered(p) {
		return mostChunks
	}
	return 32
}

// scoring is a way to score chunks: here, or through a broker.
type scoring struct {
	stages  []engine.Stage
	metrics *metrics.Set
	cut     cutter
	// maxChunks bounds those that are read and not yet written.
	maxChunks int
	// figures may be called at any time.
	figures func() *figures.Figures
	close   func()
}

// score runs the engine over all rows that the output does not have yet.
func score(ctx context.Context, config Config, known *survey, out *output) error {
	// These go by a file's own columns alone.
	isPlain := len(config.Pipeline.Lookups) == 0
	if out.state.KeepsBlankRows && isPlain {
		config.Read.UsesAll = known.usesAll
	}
	if known.codec != nil && config.Pipeline.JetStream == nil && isPlain && config.Pipeline.Shadow == nil {
		config.Read.UseOf = known.useOf
	}
	var e *engine.Engine
	var way scoring
	var err error
	if config.Pipeline.JetStream == nil {
		way, err = scoreHere(ctx, config, known, func(ctx context.Context) { e.Sample(ctx) })
	} else {
		way, err = scoreThroughBroker(ctx, config)
	}
	if err != nil {
		return err
	}
	defer way.close()

	usedBefore := out.state.Summary.Usage
	out.usage = func() figures.Usage { return usedBefore.Plus(way.figures().Usage) }
	e = engine.New(engine.Config{
		Source:  newSource(config, known.features, out.state, way),
		Stages:  way.stages,
		Output:  newInOrder(out, config.Progress),
		Memory:  config.Pipeline.Memory,
		Metrics: way.metrics,
	})
	if config.Pipeline.JetStream == nil {
		// Through a broker, the pipeline at the other end reports them.
		stopMetrics, err := way.metrics.Start()
		if err != nil {
			return err
		}
		defer stopMetrics()
	}
	// Even after an error, the checkpoints that are under way spare work.
	err = cmp.Or(e.Run(ctx), out.addSections(), ctx.Err())
	out.state.Summary.Lookups = way.figures().Lookups
	out.state.Summary.Usage = out.usage()
	return err
}

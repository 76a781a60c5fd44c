// Package job runs a plan on files, and writes the results as one file in the order of the input. It
// surveys the files first, as their columns and types are part of the plan.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/source/fromfiles"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/stage/window"
	"github.com/volley-inference/volley/internal/stage/workers"
	"github.com/volley-inference/volley/internal/wire/stored"
	"github.com/volley-inference/volley/model"
)

// Input is what a job reads, and how it scores that.
type Input struct {
	Sources  []files.Source
	Read     format.ReadOptions
	Settings plan.Settings
	Parts    stage.Parts
	// Spec is the model's.
	Spec model.Spec
}

// Config describes a job.
type Config struct {
	// Without a model, the workers that run under Route do the scoring.
	Input
	Route streams.Route
	// Baseline, if set, is what the features and the scores are compared with.
	Baseline []files.Source
	// Limit, if not zero, is how many of the first rows are scored.
	Limit int64
	// File has what the user says of the output. Without an Output or a Stdout, none is written.
	File tofile.Config
	// Identity has all but what is given above. A job is resumed only under the same.
	Identity stored.JobSettings
}

// job is a Config whose files have been surveyed.
type job struct {
	Config
	// survey is empty if running workers do the scoring.
	survey *Survey
	shares plan.Shares
}

// Run scores all rows, or else leaves the output as it was. After an error or a
// kill, the same Config goes on from the last checkpoint.
func Run(ctx context.Context, config Config) (_ *summary.Summary, err error) {
	began := time.Now()
	for _, source := range slices.Concat(config.Sources, config.Baseline) {
		if files.Same(source.Name, config.File.Output) {
			return nil, fmt.Errorf("--output %s is also an input; write the scores to another place", source.Label())
		}
	}
	config.Input = config.forJob()
	j := &job{Config: config, survey: &Survey{}, shares: config.Settings.Divide()}
	if config.Parts.Model != nil {
		j.survey, err = Look(ctx, config.Input)
	}
	if err == nil && config.Baseline != nil {
		j.File.Gates.Baseline, err = j.profile(ctx)
	}
	if err != nil {
		return nil, err
	}
	out, err := tofile.Open(ctx, j.fileConfig())
	if err != nil {
		return nil, err
	}
	defer out.Close()
	err = j.checkSameModel(ctx, out.State().FirstScores)
	if err == nil && !out.State().IsScored {
		err = j.score(ctx, out)
	}
	if errors.Is(err, tofile.ErrOutdated) || errors.Is(err, tofile.ErrOtherColumns) {
		config.File.Log.Warn("starting afresh: " + err.Error())
		err = out.Restart()
		if err == nil {
			err = j.score(ctx, out)
		}
	}
	if err == nil {
		err = out.Finish(ctx)
	}
	if err != nil {
		return nil, out.Explain(err)
	}
	out.State().Summary.Add(&summary.Summary{Nulls: j.survey.noNulls()})
	return out.State().Summary.Finish(j.File.Gates, time.Since(began)), nil
}

// forJob says how the files are read, and waits for a second model without end.
func (in Input) forJob() Input {
	in.Read.Rows = in.chunkRows()
	in.Read.Memory = in.Settings.Divide().Source
	in.Read.Learnt = cmp.Or(in.Read.Learnt, &format.Learnt{})
	in.Settings.ShadowWait = 0
	in.Settings.CanaryWait = 0
	return in
}

// batchRows is zero if nobody says.
func (in Input) batchRows() int {
	return cmp.Or(in.Settings.MaxBatchSize, in.Spec.BatchSize, in.Spec.MaxBatchSize)
}

// chunkRows is a few batches, so that little is lost with a kill.
func (in Input) chunkRows() int {
	if in.Parts.Model == nil {
		return cmp.Or(in.batchRows(), 1024)
	}
	return min(max(4*cmp.Or(in.batchRows(), 64), 64), 8192)
}

// hasSteps holds if a row is more than its file's own columns to the model.
func (in Input) hasSteps() bool {
	return len(in.Settings.Lookups) > 0 || in.Settings.HasExpressions()
}

// isMetered holds if no call should be made twice for the sake of a kill.
func (in Input) isMetered() bool { return in.Spec.Runs == model.OnPaidServer }

func (j *job) fileConfig() tofile.Config {
	c := j.File
	if c.Output == "" && c.Stdout == nil && c.Sinks == nil {
		c.Stdout = io.Discard
		c.Write.Format = format.ArrowStream
	}
	identity := j.Identity
	identity.Write = c.Write
	identity.ChunkRows = j.Read.Rows
	identity.Encoding = j.Read.Encoding
	identity.Decimal = j.Read.Decimal
	identity.Escapes = j.Read.Escapes
	identity.ColumnNames = j.Read.ColumnNames
	identity.Limit = j.Limit
	identity.HasSinks = c.Sinks != nil
	if j.Settings.HasExpressions() {
		identity.Expressions = j.Settings.Expressions
	}
	c.Settings = identity.Hash()
	if !fromfiles.HasPipe(j.Sources) {
		c.Inputs = stored.Hash(j.Sources)
	}
	// The address of a model may hold a secret, and its name does not.
	c.Model = cmp.Or(j.Spec.Name, j.Settings.Name)
	c.ModelVersion = j.Spec.Version
	c.Kept = j.survey.kept
	c.HasManyInputs = len(j.Sources) > 1
	c.HasSteps = j.hasSteps()
	c.IsMetered = j.isMetered()
	c.MaxBytes = j.shares.Output
	return c
}

// score runs the engine over all rows that the output does not have yet.
func (j *job) score(ctx context.Context, out *tofile.File) error {
	done := out.State()
	source := fromfiles.Config{Sources: j.Sources, Options: j.Read, Opened: j.survey.opened, From: done.Next}
	source.MaxChunks = tofile.MostChunks
	if j.Limit > 0 {
		source.RowsLeft = new(j.Limit - done.Summary.Rows)
	}
	config := engine.Config{Output: out.InOrder(), MaxBytes: j.shares.Received}
	usedBefore := done.Summary.Usage
	out.Usage = func() figures.Usage { return usedBefore }
	if j.Parts.Model == nil {
		return j.scoreByWorkers(ctx, source, config, out)
	}

	var e *engine.Engine
	// Files are read ahead already, and more rows in hand would only leave the processor's cache.
	config.LookAhead = 8 * time.Millisecond
	config.Metrics = metrics.NewSet(cmp.Or(j.Settings.Name, streams.Name(j.Spec.Name)))
	if isBaseline := j.File.Collect != nil; isBaseline {
		config.Metrics = metrics.Discard()
	}
	parts, err := j.Parts.TakingTurns(ctx, 0)
	if err != nil {
		return err
	}
	parts.Metrics = config.Metrics
	parts.Sample = func(ctx context.Context) { e.Sample(ctx) }
	j.fitToPlan(&source, done.KeepsBlankRows)
	parts.Earlier = window.Files{Began: done.Began, Earlier: source.Before(done.Summary.Rows)}
	stages, err := stage.New(ctx, j.survey.Plan, parts)
	if err != nil {
		return err
	}
	out.Usage = func() figures.Usage { return usedBefore.Plus(stages.Figures().Usage) }
	config.Source = fromfiles.New(source)
	config.Stages = stages.All()
	e = engine.New(config)
	stopMetrics, err := config.Metrics.Start()
	if err != nil {
		return err
	}
	defer stopMetrics()
	// Even after an error, the checkpoints that are under way spare work.
	err = cmp.Or(e.Run(ctx), out.Flush(), ctx.Err())
	done.Summary.Lookups = stages.Figures().Lookups
	done.Summary.Usage = out.Usage()
	return err
}

// fitToPlan reads only what the model needs, in pieces that suit it.
func (j *job) fitToPlan(source *fromfiles.Config, keepsBlankRows bool) {
	// These go by a file's own columns alone.
	if !j.hasSteps() && keepsBlankRows {
		source.Options.UsesAll = j.survey.usesAll
	}
	if len(j.Settings.Lookups) == 0 && j.Parts.Shadow == nil {
		source.Options.UseOf = j.survey.useOf
	}
	// Rows are saved only once all of their piece are scored, so where each call costs, a piece is one call.
	pieceRows := cmp.Or(j.batchRows(), j.Read.Rows)
	if !j.isMetered() {
		pieceRows = j.Read.Rows
		source.MaxChunks = 32
	}
	source.Cut = fromfiles.CutBySize(pieceRows, max(fromfiles.MinChunkBytes, j.shares.Chunk()))
}

func (j *job) scoreByWorkers(
	ctx context.Context, source fromfiles.Config, config engine.Config, out *tofile.File,
) error {
	remote, err := workers.Connect(ctx, j.Parts.JetStream, j.Route, j.Settings.GiveUpAfter, j.File.Log)
	if err != nil {
		return err
	}
	defer remote.Close()
	// The workers' sinks get each row as it comes.
	sources, remove, err := format.SpoolQueries(source.Sources)
	defer remove()
	if err != nil {
		return err
	}
	source.Sources = sources
	source.Options.JSONInColumns = true
	source.Cut = fromfiles.CutIntoMessages(j.Read.Rows, remote.MaxMessage)
	config.Source = fromfiles.New(source)
	config.Stages = []engine.Stage{remote}
	config.Metrics = metrics.Discard()
	return cmp.Or(engine.New(config).Run(ctx), out.Flush(), ctx.Err())
}

package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/roster"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Score a stream of messages until stopped",
		Example: `  worker run --model examples/penguins.json
  worker run --model grpc://127.0.0.1:8001/fraud --nats nats://127.0.0.1:4222 --keep id
  worker run --config volley.yaml`,
		Args: cobra.NoArgs,
	}
	flags := config.AddFlags(command.Flags(), config.Naming|config.Scoring|config.Serving|config.Process)
	rescoreFrom := command.Flags().String("rescore-from", "", "score old messages again from this `START`, a sequence or a time, and then exit")
	command.RunE = func(command *cobra.Command, _ []string) error {
		setups, err := loadAll(flags)
		if err != nil {
			return err
		}
		start, err := parseStart("--rescore-from", *rescoreFrom)
		if err != nil {
			return err
		}
		for i := range setups {
			p := &setups[i].Pipeline
			if p.Rescore, p.GiveUpAfter = start, 0; format.IsTable(p.Output) {
				p.Logger.Warn("--output is a NATS subject, not a file; for files give --sink parquet:FOLDER", "output", p.Output)
			}
		}
		return run(command.Context(), setups)
	}
	return command
}

// parseStart returns nil for no text.
func parseStart(flag, text string) (*pipeline.Start, error) {
	if text == "" {
		return nil, nil
	}
	if sequence, err := strconv.ParseUint(text, 10, 64); err == nil {
		return &pipeline.Start{Sequence: sequence}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return &pipeline.Start{Time: moment}, nil
		}
	}
	return nil, config.Usage("%s: %q is not a sequence, a date in UTC like 2026-01-31, or a time like 2026-01-31T08:00:00Z", flag, text)
}

func run(ctx context.Context, setups []setup) error {
	process, names := setups[0], &sync.Map{}
	all := make(services, len(setups))
	for i, s := range setups {
		s.Pipeline.Memory /= len(setups)
		if err := s.parseSinks(); err != nil {
			return err
		}
		all[i] = &service{setup: s, names: names, waiting: s.newWaitLog()}
		defer all[i].close()
	}
	stopObserving, err := all.observe(ctx, process)
	if err != nil {
		return err
	}
	defer stopObserving()
	for _, s := range all {
		// Mistakes show before a broker starts, and a server that is away holds up no other pipeline.
		if err := s.open(ctx, time.Nanosecond); err != nil && !errors.Is(err, model.ErrUnavailable) {
			return ignoreIfStopped(ctx, err)
		}
	}
	process.limitMemory()
	go process.spaceCollections(ctx)
	b, err := process.connectOrStart(process.Embedded)
	if err != nil {
		return err
	}
	defer b.Close()
	process.log.Info("connected", "nats", b.URL)
	if err := roster.Answer(b.Conn(), all.describe); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, s := range all {
		group.Go(func() error { return s.serve(ctx, b) })
	}
	return group.Wait()
}

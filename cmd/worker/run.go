package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/pipeline"
)

type runOptions struct {
	rescoreFrom string
	untilIdle   bool
	send        []string
	maxFailed   summary.Allowance
}

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Score a stream of messages until stopped",
		Example: `  worker run --model examples/penguins.json
  worker run --model examples/penguins.json --send examples/penguins.csv --until-idle --sink stdout
  worker run --model grpc://127.0.0.1:8001/fraud --nats nats://127.0.0.1:4222 --keep id
  worker run --config volley.yaml`,
		Args:        cobra.NoArgs,
		Annotations: commonFlags("model nats name keep sink listen"),
	}
	var o runOptions
	set := command.Flags()
	flags := config.AddFlags(set,
		config.Naming|config.Scoring|config.Serving|config.Process|config.Reading|config.Offline)
	set.BoolVar(&o.untilIdle, "until-idle", false, "exit with a summary once every message is stored and acked")
	set.Var(&o.maxFailed, "max-failed",
		"`ROWS` that may fail before --until-idle exits with 3, or a share such as 0.5%")
	set.StringArrayVar(&o.send, "send", nil, "first publish the rows of this `FILE` to the input; may be repeated")
	set.StringVar(&o.rescoreFrom, "rescore-from", "",
		"score old messages again from this `START`, a sequence or a time, and then exit")
	command.RunE = func(command *cobra.Command, _ []string) error {
		setups, err := loadAll(flags)
		if err != nil {
			return err
		}
		if command.Flags().Changed("max-failed") && !o.untilIdle {
			return config.Usage("--max-failed sets the exit status of --until-idle; give that too")
		}
		return run(command.Context(), setups, o)
	}
	return command
}

func run(ctx context.Context, setups []service.Setup, o runOptions) error {
	start, err := parseStart("--rescore-from", o.rescoreFrom)
	if err != nil {
		return err
	}
	for i := range setups {
		p := &setups[i].Pipeline
		p.Rescore = start
		// A rescoring ends by itself, and has to tidy up then.
		p.UntilIdle = o.untilIdle && start == nil
		if !o.untilIdle {
			p.GiveUpAfter = 0
		}
		if format.IsTable(p.Output) {
			p.Logger.Warn("--output is a NATS subject, not a file; for files give --sink parquet:FOLDER",
				"output", p.Output)
		}
	}
	sources, err := o.findFilesToSend(ctx, setups)
	if err != nil {
		return err
	}

	began := time.Now()
	summaries, err := service.Run(ctx, service.Config{Setups: setups, Send: sources, Version: version()})
	if err != nil || !o.untilIdle {
		return err
	}
	var verdicts []error
	for _, s := range summaries {
		verdicts = append(verdicts, o.judge(s))
		skipped := ""
		if s.Skipped > 0 {
			skipped = fmt.Sprintf(" %d skipped,", s.Skipped)
		}
		fmt.Fprintf(os.Stderr, "%s: %d rows scored,%s %d failed, %d dead letters, in %.1fs\n",
			s.Pipeline, s.Scored, skipped, s.Failed, s.DeadLetters, time.Since(began).Seconds())
	}
	if ctx.Err() != nil {
		return errors.New("interrupted before the backlog was finished; run it again, without --send, to go on")
	}
	return errors.Join(verdicts...)
}

// judge counts an unreadable message as one row.
func (o runOptions) judge(s service.Summary) error {
	done := &summary.Summary{Rows: s.Scored + s.Failed + s.Unreadable, Failed: s.Failed + s.Unreadable}
	switch {
	case s.Loss != nil:
		return gateError{fmt.Errorf("%s: %w", s.Pipeline, s.Loss)}
	case !o.maxFailed.Allows(done):
		return gateError{fmt.Errorf(
			"%s: %d of %d rows failed, and --max-failed is %s; worker dead-letters list says why",
			s.Pipeline, done.Failed, done.Rows, &o.maxFailed)}
	}
	return nil
}

func (o runOptions) findFilesToSend(ctx context.Context, setups []service.Setup) ([]files.Source, error) {
	input := setups[0].Pipeline.Input
	switch {
	case len(o.send) == 0:
		return nil, nil
	case len(setups) > 1:
		return nil, config.Usage("--send feeds one pipeline, and the config has %d; choose one with --name",
			len(setups))
	case o.rescoreFrom != "":
		return nil, config.Usage("--rescore-from scores only old messages; leave --send out")
	case input != "":
		if err := streams.CheckSubject("--input", input, false); err != nil {
			return nil, config.Usage("--send publishes to the input, and %w", err)
		}
	}
	return setups[0].FindInputs(ctx, o.send)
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
	return nil, config.Usage(
		"%s: %q is not a sequence, a date in UTC like 2026-01-31, or a time like 2026-01-31T08:00:00Z", flag, text)
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/telemetry"
	"github.com/volley-inference/volley/pipeline"
)

var errRowsFailed = errors.New("their _error column says why")

type scoreOptions struct {
	output, format      string
	maxFailed           uint64
	rawFormulas, asJSON bool
}

func scoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "score INPUT...",
		Short: "Score files, and write one file in the same order",
		Long: `Score files, and write one file in the same order.

An input is a Parquet, Arrow, CSV, TSV or JSON Lines file, a folder, a glob, an
s3:// address, or - for standard input. After a kill, the same command goes on
from where it was. With --nats and no --model, running workers do the scoring.`,
		Example: `  worker score examples/penguins.csv --model examples/penguins.json --output scores.csv
  worker score 'events/day=*/' --model grpc://127.0.0.1:8001/fraud --keep id --output scores.parquet`,
		Args: cobra.MinimumNArgs(1),
	}
	var o scoreOptions
	set := command.Flags()
	set.StringVarP(&o.output, "output", "o", "",
		"`FILE` to write, whose ending gives the format; by default standard output")
	set.StringVar(&o.format, "format", "",
		"`ENDING` that gives the format, such as jsonl or csv.gz; csv on standard output")
	set.Uint64Var(&o.maxFailed, "max-failed", 0, "`ROWS` that may fail before the exit status is 3")
	set.BoolVar(&o.asJSON, "json", false, "print the summary as JSON")
	set.BoolVar(&o.rawFormulas, "raw-formulas", false, "leave CSV text as it is, even if a spreadsheet would run it")
	flags := config.AddFlags(set, config.Naming|config.Scoring|config.Reading|config.Offline)
	command.RunE = func(command *cobra.Command, inputs []string) error {
		s, err := loadOne(flags)
		if err != nil {
			return err
		}
		if o.output == "-" {
			o.output = ""
		}
		summary, err := score(command.Context(), s, inputs, o)
		if err != nil {
			return err
		}
		return o.report(summary)
	}
	return command
}

func (o scoreOptions) writeOptions() (options format.WriteOptions, err error) {
	flag, name := "--output", o.output
	if o.format != "" || o.output == "" {
		flag = "--format"
		name = "." + cmp.Or(o.format, "csv")
	}
	options = format.WriteOptions{RawFormulas: o.rawFormulas, Terminal: o.output == "" && isTerminal(os.Stdout)}
	options.Kind, err = format.KindOf(name)
	if err != nil {
		return options, config.Usage("%s: %w", flag, err)
	}
	if options.Terminal && !options.IsText() {
		return options, config.Usage("--format %s is not text; give --output, or redirect it", o.format)
	}
	return options, nil
}

func score(ctx context.Context, s service.Setup, inputs []string, o scoreOptions) (*job.Summary, error) {
	write, err := o.writeOptions()
	if err != nil {
		return nil, err
	}
	sources, err := files.Find(ctx, inputs, format.IsTable)
	if err != nil {
		return nil, err
	}
	// A half-done job is known by these, so neither they nor their order may change.
	settings := []any{s.Model, s.Backend, s.Pipeline.Columns, s.Pipeline.Name, s.Pipeline.Input}
	usesRunningWorkers := s.Model == "" && s.Remote.URL != ""
	if usesRunningWorkers && !reflect.ValueOf(s.Pipeline.Columns).IsZero() {
		return nil, config.Usage(
			"without --model the running workers choose the columns; give --keep, --features and the like to them")
	}
	if !usesRunningWorkers {
		opened, err := s.OpenModel(ctx, s.Pipeline.GiveUpAfter)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		if _, err := pipeline.Check(ctx, s.Pipeline); err != nil {
			return nil, config.Usage("%w", err)
		}
		settings = append(settings, opened.Spec().Version)
	}
	fingerprint, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}

	providers, err := telemetry.Start(ctx, version(), false, s.Log)
	if err != nil {
		return nil, err
	}
	defer providers.Stop()
	s.LimitMemory()
	b, err := s.ConnectIfAsked()
	if err != nil {
		return nil, err
	}
	if b != nil {
		defer b.Close()
		s.Pipeline.JetStream = b.JetStream
	}

	meter := newProgress(s.Log, write.Terminal)
	defer meter.finish()
	return job.Run(ctx, job.Config{
		Pipeline: s.Pipeline,
		Sources:  sources,
		Read:     s.ReadOptions(),
		Output:   o.output,
		Stdout:   os.Stdout,
		Write:    write,
		Settings: string(fingerprint),
		Progress: meter.update,
		Log:      s.Log,
	})
}

func (o scoreOptions) report(summary *job.Summary) error {
	out := os.Stderr
	if o.output != "" {
		out = os.Stdout
	}
	if !o.asJSON {
		summary.Print(os.Stderr)
	} else if err := json.NewEncoder(out).Encode(summary); err != nil {
		return err
	}
	if uint64(summary.Failed) > o.maxFailed {
		return fmt.Errorf("%d of %d rows failed, and --max-failed is %d; %w",
			summary.Failed, summary.Rows, o.maxFailed, errRowsFailed)
	}
	return nil
}

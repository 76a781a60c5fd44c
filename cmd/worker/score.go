package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/dataset"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/stages"
	"github.com/volley-inference/volley/internal/telemetry"
	"github.com/volley-inference/volley/pipeline"
)

var errRowsFailed = errors.New("their _error column says why")

type scoreOptions struct {
	output, format      string
	sinks               []string
	maxFailed           job.Allowance
	limit               int64
	rawFormulas, asJSON bool
}

func scoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "score INPUT...",
		Short: "Score files, and write one file in the same order",
		Long: `Score files, and write one file in the same order.

An input is a Parquet, Arrow, CSV, TSV or JSON file, a folder, a glob, a Delta
table, an s3:// address, or - for standard input. After a kill, the same command
goes on from where it was. With --nats and no --model, running workers do the
scoring.`,
		Example: `  worker score examples/penguins.csv --model examples/penguins.json --output scores.csv
  worker score 'events/day=*/' --model grpc://127.0.0.1:8001/fraud --keep id --output scores.parquet`,
		Args:        cobra.MinimumNArgs(1),
		Annotations: commonFlags("model output keep features add limit"),
	}
	var o scoreOptions
	set := command.Flags()
	set.StringVarP(&o.output, "output", "o", "",
		"`FILE` to write, whose ending gives the format; by default standard output")
	set.StringVar(&o.format, "format", "",
		"`ENDING` that gives the format, such as jsonl or csv.gz; csv on standard output")
	set.StringArrayVar(&o.sinks, "sink", nil,
		"`WHERE` to store the rows: parquet:FOLDER, postgres://...?table=NAME, "+
			"kv:BUCKET?key=COL or stdout; may be repeated")
	set.Var(&o.maxFailed, "max-failed", "`ROWS` that may fail before the exit status is 3, or a share such as 0.5%")
	set.Int64Var(&o.limit, "limit", 0, "score only the first `ROWS`")
	set.BoolVar(&o.asJSON, "json", false, "print the summary as JSON")
	set.BoolVar(&o.rawFormulas, "raw-formulas", false, "leave CSV text as it is, even if a spreadsheet would run it")
	flags := config.AddFlags(set, config.Naming|config.Scoring|config.Reading|config.Offline)
	command.RunE = func(command *cobra.Command, inputs []string) error {
		s, err := loadOne(flags)
		if err != nil {
			return err
		}
		if unused := flags.Unused(s.Settings); len(unused) > 0 {
			s.Log.Warn("score does not use these keys of the config; it writes to --output, to the flag --sink, "+
				"or to standard output",
				"keys", strings.Join(unused, ", "))
		}
		if command.Flags().Changed("limit") && o.limit < 1 {
			return config.Usage("--limit is %d; give 1 or more, or leave it out", o.limit)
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
	// A sink in a config or a variable is meant for streams, and may be production's.
	s.Sinks = o.sinks
	toSinks := s
	if err := toSinks.ParseSinks(); err != nil {
		return nil, err
	}
	sources, err := dataset.Find(ctx, inputs)
	if err != nil {
		return nil, err
	}
	// A half-done job is known by these, so neither they nor their order may change.
	settings := []any{s.Model, s.Backend, s.Pipeline.Columns, s.Pipeline.Name, s.Pipeline.Input}
	usesRunningWorkers := s.Model == "" && s.Remote.URL != ""
	choosesColumns := !reflect.ValueOf(s.Pipeline.Columns).IsZero() || s.Shadow != "" || s.Pipeline.Lookups != nil
	if usesRunningWorkers && choosesColumns {
		return nil, config.Usage(
			"without --model the running workers choose the columns; give --keep, --features and the like to them")
	}
	if !usesRunningWorkers {
		s.Sources = sources
		closeModels, err := openModels(ctx, &s)
		if err != nil {
			return nil, err
		}
		defer closeModels()
		settings = append(settings, s.Pipeline.Model.Spec().Version)
	}
	if s.Shadow != "" || s.Pipeline.Lookups != nil {
		settings = append(settings, s.Shadow, shadowVersion(ctx, s), s.Pipeline.Lookups)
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
	s.TuneCollector(ctx)
	b, err := s.ConnectIfAsked()
	if err != nil {
		return nil, err
	}
	if b != nil {
		defer b.Close()
		s.Pipeline.JetStream = b.JetStream
	}

	toSinks.Pipeline.JetStream = s.Pipeline.JetStream
	receiver, closeSinks, err := toSinks.OpenSinksForJob(ctx)
	if err != nil {
		return nil, err
	}
	defer closeSinks()

	meter := newProgress(s.Log, write.Terminal)
	defer meter.finish()
	return job.Run(ctx, job.Config{
		Pipeline:  s.Pipeline,
		Sources:   sources,
		Read:      s.ReadOptions(),
		Limit:     o.limit,
		Output:    o.output,
		Stdout:    o.stdout(),
		Receiver:  receiver,
		Version:   version(),
		Write:     write,
		Settings:  string(fingerprint),
		MaxFailed: o.maxFailed,
		Progress:  meter.update,
		Log:       s.Log,
	})
}

// openModels vets the settings against them.
func openModels(ctx context.Context, s *service.Setup) (closeAll func(), err error) {
	opened, err := s.OpenModel(ctx, s.Pipeline.GiveUpAfter)
	if err != nil {
		return nil, err
	}
	// A config may have one for its stream.
	s.Canary = ""
	s.Pipeline.CanaryShare = 0
	closeShadow, _ := s.SetSeconds()
	closeAll = func() {
		_ = opened.Close()
		closeShadow()
	}
	if _, err := pipeline.Check(ctx, s.Pipeline); err != nil {
		closeAll()
		return nil, config.Usage("%w", err)
	}
	return closeAll, nil
}

// shadowVersion is empty if there is no shadow, or if it is away, which the job then reports.
func shadowVersion(ctx context.Context, s service.Setup) string {
	if opener, ok := s.Pipeline.Shadow.(stages.Opener); ok {
		if shadow, err := opener.Open(ctx); err == nil {
			return shadow.Spec().Version
		}
	}
	return ""
}

// stdout is nil where sinks take the rows.
func (o scoreOptions) stdout() io.Writer {
	if len(o.sinks) > 0 && o.format == "" {
		return nil
	}
	return os.Stdout
}

func (o scoreOptions) report(summary *job.Summary) error {
	out := os.Stderr
	hasRowsOnStdout := o.output == "" && o.stdout() != nil || slices.Contains(o.sinks, "stdout")
	if !hasRowsOnStdout {
		out = os.Stdout
	}
	if !o.asJSON {
		summary.Print(os.Stderr)
	} else if err := json.NewEncoder(out).Encode(summary); err != nil {
		return err
	}
	switch {
	case summary.OutputKept:
		return fmt.Errorf("all %d rows failed, so %s was left as it was; --max-failed 100%% replaces it, and %w",
			summary.Rows, errtext.Printable(o.output), errRowsFailed)
	case !o.maxFailed.Allows(summary):
		return fmt.Errorf("%d of %d rows failed, and --max-failed is %s; %w",
			summary.Failed, summary.Rows, &o.maxFailed, errRowsFailed)
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/config/secret"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/report/telemetry"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/wire/stored"
)

type scoreOptions struct {
	output, format, report string
	sinks                  []string
	gates                  summary.Gates
	limit                  int64
	rawFormulas, asJSON    bool
}

func scoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "score INPUT...",
		Short: "Score files, and write one file in the same order",
		Long: `Score files, and write one file in the same order.

An input is a Parquet, Arrow, CSV, TSV or JSON file, a folder, a glob, a Delta
table, an s3:// address, a postgres:// address with --query, or - for standard
input. After a kill, the same command goes on from where it was. With --nats and
no --model, running workers do the scoring.`,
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
	set.Var(&o.gates.MaxFailed, "max-failed",
		"`ROWS` that may fail before the exit status is 3, or a share such as 0.5%")
	set.Int64Var(&o.gates.MinRows, "min-rows", 0, "`ROWS` that have to be scored, or the exit status is 3")
	set.StringVar(&o.report, "report", "", "`FILE.html` that shows the verdict, the features and the scores")
	set.Int64Var(&o.limit, "limit", 0, "score only the first `ROWS`")
	set.BoolVar(&o.asJSON, "json", false, "print the summary as JSON")
	set.BoolVar(&o.rawFormulas, "raw-formulas", false, "leave CSV text as it is, even if a spreadsheet would run it")
	flags := config.AddFlags(set, config.Naming|config.Scoring|config.Reading|config.Offline)
	command.RunE = func(command *cobra.Command, inputs []string) error {
		ctx := command.Context()
		if o.output == "-" {
			o.output = ""
		}
		report, err := o.startReport(ctx, inputs)
		if err != nil {
			return err
		}
		var done *summary.Summary
		s, err := o.load(command, flags)
		if err == nil {
			report.describe(s)
			done, err = score(ctx, s, inputs, o)
		}
		reportErr := report.finish(ctx, o, done, err)
		if _, isMistake := errors.AsType[plan.Mistake](err); isMistake {
			return config.Usage("%w", err)
		} else if err != nil {
			return err
		}
		return errors.Join(o.printSummary(done), o.judge(done), reportErr)
	}
	return command
}

func (o scoreOptions) load(command *cobra.Command, flags *config.Flags) (service.Setup, error) {
	s, err := loadOne(flags)
	if err != nil {
		return s, err
	}
	if unused := flags.Unused(s.Settings); len(unused) > 0 {
		s.Log.Warn("score does not use these keys of the config; it writes to --output, to the flag --sink, "+
			"or to standard output",
			"keys", strings.Join(unused, ", "))
	}
	if command.Flags().Changed("limit") && o.limit < 1 {
		return s, config.Usage("--limit is %d; give 1 or more, or leave it out", o.limit)
	}
	if o.gates.MinRows < 0 {
		return s, config.Usage("--min-rows is %d; give 0 or more", o.gates.MinRows)
	}
	return s, nil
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

func score(ctx context.Context, s service.Setup, inputs []string, o scoreOptions) (*summary.Summary, error) {
	write, err := o.writeOptions()
	if err != nil {
		return nil, err
	}
	// A sink in a config or a variable is meant for streams, and may be production's.
	s.Sinks = o.sinks
	s.IsJob = true
	s.Pipeline.Routes = nil
	if err := s.ParseSinks(); err != nil {
		return nil, err
	}
	sources, err := s.FindInputs(ctx, inputs)
	if err != nil {
		return nil, err
	}
	baseline, err := s.FindBaseline(ctx)
	if err != nil {
		return nil, err
	}
	o.gates.MaxDrift = s.Pipeline.MaxDrift
	identity := stored.JobSettings{
		Model:   s.Model,
		Name:    s.Pipeline.Name,
		Input:   s.Pipeline.Input,
		Backend: s.Backend,
		Columns: s.Pipeline.Columns,
		Shadow:  s.Shadow,
		Lookups: s.Pipeline.Lookups,
	}
	usesRunningWorkers := s.Model == "" && s.Remote.URL != ""
	choosesColumns := !reflect.ValueOf(s.Pipeline.Columns).IsZero() || s.Shadow != "" || s.Pipeline.Lookups != nil ||
		s.Pipeline.Settings().HasExpressions()
	if usesRunningWorkers && choosesColumns {
		return nil, config.Usage(
			"without --model the running workers choose the columns; give --keep, --features and the like to them")
	}
	if !usesRunningWorkers {
		closeModels, err := openModels(ctx, &s)
		if err != nil {
			return nil, err
		}
		defer closeModels()
		identity.Version = new(s.Pipeline.Model.Spec().Version)
		identity.ShadowVersion = shadowVersion(ctx, s)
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

	defer s.Named.Close()
	if err := s.Named.Open(ctx, s.Pipeline.JetStream); err != nil {
		return nil, err
	}
	meter := newProgress(s.Log, write.Terminal)
	defer meter.finish()
	file := tofile.Config{
		Output:   o.output,
		Stdout:   o.stdout(),
		Write:    write,
		Gates:    o.gates,
		Progress: meter.update,
		Version:  version(),
		Log:      s.Log,
	}
	p := s.Pipeline
	if len(p.Sinks) > 0 {
		file.Sinks = job.ToSinks{Sinks: p.Sinks, Memory: p.Settings().Divide().Output, Patience: p.GiveUpAfter}
		file.SinksName = secret.Hide(fmt.Sprint(inputs, o.sinks))
	}
	route := streams.Route{Name: p.Name, Input: p.Input, DeadLetter: p.DeadLetter}
	return job.Run(ctx, job.Config{
		Input:    s.JobInput(sources),
		Route:    route,
		Baseline: baseline,
		Limit:    o.limit,
		File:     file,
		Identity: identity,
	})
}

func openModels(ctx context.Context, s *service.Setup) (closeAll func(), err error) {
	opened, err := s.OpenModel(ctx, s.Pipeline.GiveUpAfter)
	if err != nil {
		return nil, err
	}
	// A config may have one for its stream.
	s.Canary = ""
	s.Pipeline.CanaryShare = 0
	closeShadow, _ := s.OpenShadowAndCanary()
	closeAll = func() {
		_ = opened.Close()
		closeShadow()
	}
	return closeAll, nil
}

// shadowVersion is empty if there is no shadow, or if it is away, which the job then reports.
func shadowVersion(ctx context.Context, s service.Setup) string {
	if open := s.Pipeline.OpenShadow; open != nil {
		if shadow, err := open(ctx); err == nil {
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

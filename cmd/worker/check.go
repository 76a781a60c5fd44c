package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/dataset"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tablecodec"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [SAMPLE]",
		Short: "Show which column feeds which tensor, and what is wrong",
		Long: `Show which column of a sample file feeds which tensor, and what is wrong.

With --expect, also score all its rows, and compare the scores with those that your
own code has put in that column. With --nats, also vet the streams and the
consumer that exist. Nothing is created.`,
		Example:     "  worker check --model examples/penguins.json examples/penguins.csv",
		Args:        cobra.MaximumNArgs(1),
		Annotations: commonFlags("model features"),
	}
	var e expectation
	command.Flags().StringVar(&e.column, "expect", "", "`COLUMN` of the sample that has the scores to compare with")
	command.Flags().Float64Var(&e.tolerance, "tolerance", 1e-5,
		"`DIFFERENCE` that --expect still takes for equal; it is relative for values above 1")
	flags := config.AddFlags(command.Flags(), config.Naming|config.Scoring|config.Serving|config.Reading)
	command.RunE = func(command *cobra.Command, sample []string) error {
		setups, err := loadAll(flags)
		for _, s := range setups {
			err = errors.Join(err, check(command.Context(), s, sample, e))
		}
		return err
	}
	return command
}

func check(ctx context.Context, s service.Setup, sampleName []string, e expectation) error {
	sources, err := dataset.Find(ctx, sampleName)
	if err == nil && e.column != "" {
		err = e.prepare(&s, sources)
	}
	if err != nil {
		return err
	}
	description, spec, err := backend.DescribeConfig(s.Model, s.Backend)
	fmt.Print(description)
	if err == nil && e.column != "" {
		return config.Usage("--expect needs a model that can be called; give its address")
	} else if err == nil && len(spec.Inputs) > 0 {
		return explain(ctx, s, spec, sources, e)
	} else if !errors.Is(err, backend.ErrNotConfig) {
		return err
	}
	s.Sources = sources
	opened, err := s.OpenModel(ctx, service.NoPatience)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	spec = opened.Spec()
	fmt.Printf("Model %q, version %q\n", spec.Name, cmp.Or(spec.Version, "1"))
	if described, ok := opened.(backend.Described); ok {
		fmt.Print(described.Describe())
	}
	closeSeconds, err := s.SetSeconds()
	if err != nil {
		return err
	}
	defer closeSeconds()
	if s.Remote.URL != "" {
		b, err := s.Connect()
		if err != nil {
			return err
		}
		defer b.Close()
		s.Pipeline.JetStream = b.JetStream
	}
	if err := explain(ctx, s, spec, sources, e); err != nil {
		return err
	}
	if e.column != "" {
		if err := e.compare(ctx, s, sources); err != nil {
			return err
		}
	}
	return checkStreams(ctx, s)
}

func explain(ctx context.Context, s service.Setup, spec model.Spec, sources []files.Source, e expectation) (err error) {
	var sample *table.Table
	var hint string
	if len(sources) > 0 {
		read := s.ReadOptions()
		read.Alias = e.alias()
		sample, hint, err = job.Sample(sources[0], read)
		if err != nil {
			return err
		}
	}
	if s.Pipeline.Model != nil {
		s.Pipeline.GiveUpAfter = service.NoPatience
		if err := job.LookUp(ctx, s.Pipeline, sample); err != nil {
			return err
		}
	}
	codec, err := arrowcodec.New(spec, s.Pipeline.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	explanation, problems := tablecodec.Explain(codec, sample)
	fmt.Print("\n" + explanation.Text)
	shadowErr := checkSecond(ctx, "shadow", s.Pipeline.Shadow, s, sample)
	canaryErr := checkSecond(ctx, "canary", s.Pipeline.Canary, s, sample)
	return errors.Join(job.WithHint(problems, hint), job.CheckStored(codec, sample), shadowErr, canaryErr)
}

func checkSecond(ctx context.Context, role string, second model.Model, s service.Setup, sample *table.Table) error {
	codec, err := job.CodecBeside(ctx, second, s.Pipeline.Columns)
	if codec != nil && err == nil {
		_, err = tablecodec.Explain(codec, sample)
	}
	if err != nil {
		return fmt.Errorf("the %s: %w", role, err)
	}
	return nil
}

func checkStreams(ctx context.Context, s service.Setup) error {
	if err := s.ParseSinks(); err != nil {
		return err
	}
	warnings, err := pipeline.Check(ctx, s.Pipeline)
	for _, warning := range warnings {
		fmt.Println("\nWarning:", warning)
	}
	if s.Remote.URL != "" && err == nil && len(warnings) == 0 {
		fmt.Println("\nThe streams and the consumer are in order, or will be created.")
	}
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/service"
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
	sources, err := s.FindInputs(ctx, sampleName)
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
	closeSeconds, err := s.OpenShadowAndCanary()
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
	if err := checkBaseline(ctx, s); err != nil {
		return err
	}
	if e.column != "" {
		if err := e.compare(ctx, s, sources); err != nil {
			return err
		}
	}
	return checkStreams(ctx, s, len(sources) > 0)
}

// explain prints the plan that a job would run on the first of the sources.
func explain(ctx context.Context, s service.Setup, spec model.Spec, sources []files.Source, e expectation) error {
	in := s.JobInput(sources[:min(1, len(sources))])
	in.Spec = spec
	in.Read.Alias = e.alias()
	in.Settings.GiveUpAfter = service.NoPatience
	survey, err := job.Look(ctx, in)
	if survey == nil || survey.Plan == nil {
		return err
	}
	fmt.Println()
	for _, step := range survey.Steps {
		fmt.Printf("First: %s\n\n", errtext.Printable(step))
	}
	fmt.Println(survey.First.Text)
	if survey.Last != "" {
		fmt.Printf("Then: %s\n\n", errtext.Printable(survey.Last))
	}
	fmt.Print(survey.Plan.DescribeLimits())
	return err
}

func checkBaseline(ctx context.Context, s service.Setup) error {
	sources, err := s.FindBaseline(ctx)
	if err != nil || sources == nil {
		return err
	}
	if err := job.CheckBaseline(ctx, s.JobInput(sources)); err != nil {
		return err
	}
	fmt.Println("\nThe baseline fits the plan.")
	return nil
}

func checkStreams(ctx context.Context, s service.Setup, hasSample bool) error {
	if err := s.ParseSinks(); err != nil {
		return err
	}
	if hasSample && s.Remote.URL == "" && s.Pipeline.Settings().NeedsFeatures(s.Pipeline.Model.Spec()) {
		// The sample has shown what a stream would have to be told.
		return nil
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

package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/files/dataset"
	"github.com/volley-inference/volley/internal/files/query"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/report/drift"
)

// FindInputs takes the names of files, or the address of the database that --query is for.
func (s Setup) FindInputs(ctx context.Context, names []string) ([]files.Source, error) {
	isOfBaseline := query.IsAddress(s.Baseline) && s.BaselineQuery == ""
	hasDatabase := slices.ContainsFunc(names, query.IsAddress)
	switch {
	case s.Query != "" && len(names) > 0 && !hasDatabase && !isOfBaseline:
		return nil, config.Usage("--query needs a database as the input, such as postgres://USER@HOST/DATABASE")
	case hasDatabase && len(names) > 1:
		return nil, config.Usage("a database has to be the only input; join its queries with UNION ALL")
	case s.Baseline == "-" && slices.Contains(names, "-"):
		return nil, config.Usage("--baseline and the input cannot both be standard input")
	case isOfBaseline && hasDatabase:
		return nil, config.Usage("--query is the input's; give the baseline its own with --baseline-query")
	}
	return find(ctx, names, s.Query, "--query")
}

// FindBaseline is nil if there is none.
func (s Setup) FindBaseline(ctx context.Context) ([]files.Source, error) {
	switch {
	case s.BaselineQuery != "" && !query.IsAddress(s.Baseline):
		return nil, config.Usage("--baseline-query needs a database, as in --baseline postgres://USER@HOST/DATABASE")
	case s.Baseline == "" && s.Pipeline.MaxDrift != 0:
		return nil, config.Usage("--max-drift has no use without --baseline")
	case s.Baseline == "":
		return nil, nil
	case s.Model == "" || s.Model == backend.None:
		return nil, config.Usage("--baseline compares a model's features and scores; name one with --model")
	}
	sources, err := find(ctx, []string{s.Baseline}, cmp.Or(s.BaselineQuery, s.Query), "--baseline-query")
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return sources, nil
}

func find(ctx context.Context, names []string, sql, flag string) ([]files.Source, error) {
	if len(names) == 0 || !query.IsAddress(names[0]) {
		return dataset.Find(ctx, names)
	}
	if sql == "" {
		return nil, config.Usage("say which rows of the database to read, as in %s 'SELECT * FROM customers'", flag)
	}
	source, err := query.Source(ctx, names[0], sql)
	if err != nil {
		return nil, config.Usage("the database: %w", err)
	}
	return []files.Source{source}, nil
}

// ProfileBaseline comes after the model and the broker have been opened.
func (s *Setup) ProfileBaseline(ctx context.Context) (*drift.Baseline, error) {
	sources, err := s.FindBaseline(ctx)
	if err != nil {
		return nil, err
	}
	return job.Profile(ctx, s.JobInput(sources))
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/job/expect"
	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/service"
	"github.com/volley-inference/volley/internal/table"
)

// expectation is what check --expect compares with.
type expectation struct {
	column    string
	tolerance float64
}

// alias keeps the column from clashing with the output that it is named after.
func (e expectation) alias() format.Alias {
	if e.column == "" {
		return format.Alias{}
	}
	return format.Alias{Column: e.column, As: e.column + " (expected)"}
}

// prepare has the result keep the column.
func (e expectation) prepare(s *service.Setup, sources []files.Source) error {
	if len(sources) == 0 || sources[0].Once && sources[0].Query == nil {
		return config.Usage("--expect needs a sample file that has that column, and cannot read a pipe")
	}
	if !(e.tolerance >= 0) {
		return config.Usage("--tolerance is %v; give 0 or more", e.tolerance)
	}
	reader, err := format.Open(sources[0], s.ReadOptions())
	if err != nil {
		return err
	}
	defer reader.Close()
	names := table.Names(reader.Columns())
	if !slices.Contains(names, e.column) {
		return config.Usage("--expect: %s has no column %q%s; it has %s",
			sources[0].Label(), e.column, errtext.Nearest(e.column, names), errtext.List(names))
	}
	// The comparison needs the model's own outputs.
	s.Pipeline.Routes = nil
	if s.Pipeline.Select != "" {
		s.Pipeline.Select = ""
		s.Pipeline.Columns.Keep = []string{}
	}
	if keep := s.Pipeline.Columns.Keep; keep != nil {
		keep = slices.DeleteFunc(slices.Clone(keep), func(name string) bool { return name == e.column })
		s.Pipeline.Columns.Keep = append(keep, e.alias().As)
	}
	return nil
}

// compare scores all rows of the sample.
func (e expectation) compare(ctx context.Context, s service.Setup, sources []files.Source) error {
	comparison := &expect.Comparison{Column: e.alias().As, Tolerance: e.tolerance}
	scoring := job.Config{Input: s.JobInput(sources), File: tofile.Config{Watch: comparison.Receive, Log: s.Log}}
	scoring.Read.Alias = e.alias()
	scoring.Parts.Shadow = nil
	scoring.Parts.Canary = nil
	if _, err := job.Run(ctx, scoring); err != nil {
		return err
	}
	fmt.Println()
	return comparison.Report(os.Stdout, e.column)
}

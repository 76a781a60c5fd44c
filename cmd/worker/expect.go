package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/expect"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/service"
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
	if len(sources) == 0 || sources[0].Once {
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
	var names []string
	for _, f := range reader.Fields {
		names = append(names, f.Name)
	}
	if !slices.Contains(names, e.column) {
		return config.Usage("--expect: %s has no column %q%s; it has %s",
			sources[0].Label(), e.column, errtext.Nearest(e.column, names), errtext.List(names))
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
	read := s.ReadOptions()
	read.Alias = e.alias()
	s.Pipeline.Shadow = nil
	if len(s.Pipeline.Lookups) == 0 {
		// Only a bucket needs the broker.
		s.Pipeline.JetStream = nil
	}
	scoring := job.Config{Pipeline: s.Pipeline, Sources: sources, Read: read, Receiver: comparison, Log: s.Log}
	if _, err := job.Run(ctx, scoring); err != nil {
		return err
	}
	fmt.Println()
	return comparison.Report(os.Stdout, e.column)
}

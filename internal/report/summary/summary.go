// Package summary is what a job tells of its rows when it ends.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/figures"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

const (
	maxErrorKinds = 100
	errorsShown   = 5
	columnsShown  = 10
)

// Summary is what a job did. Its JSON is a promise to schedulers.
type Summary struct {
	// Rows is Scored, Failed and SkippedRows together. Resumed of them were done by an earlier run.
	Rows        int64 `json:"rows"`
	Scored      int64 `json:"scored"`
	Failed      int64 `json:"failed"`
	SkippedRows int64 `json:"skipped_rows"`
	Resumed     int64 `json:"resumed"`
	// Blank of them were CSV lines of only separators. Skipped are such lines that were no rows.
	Blank   int64 `json:"blank_rows"`
	Skipped int64 `json:"skipped_lines"`
	// OutputKept says that the job has failed a gate, so an earlier output was not replaced. The result
	// is then in FailedOutput.
	OutputKept   bool   `json:"output_kept"`
	FailedOutput string `json:"failed_output,omitempty"`
	// Escaped counts the cells that were kept from running as formulas.
	Escaped      int64   `json:"escaped_cells"`
	Seconds      float64 `json:"seconds"`
	ModelVersion string  `json:"model_version"`

	Errors    []ErrorCount     `json:"errors"`
	Nulls     map[string]int64 `json:"nulls"`
	Unknown   map[string]int64 `json:"unknown_categories"`
	Histogram *Histogram       `json:"histogram"`
	Shadow    *Comparison      `json:"shadow,omitempty"`
	// Lookups count only the rows of this run.
	Lookups []figures.Lookup `json:"lookups,omitempty"`
	Usage   figures.Usage    `json:"usage,omitzero"`

	Gates []Verdict `json:"gates,omitempty"`
	// With a baseline, Drift has the PSI of each that is Compared. While the job runs, there are only Tallies.
	Drift    map[string]float64 `json:"drift,omitzero"`
	Compared []drift.Comparison `json:"-"`
	Tallies  drift.Tallies      `json:"tallies,omitempty"`
}

// ErrorCount is the rows that failed in one way, and the first of them.
type ErrorCount struct {
	Rows  int64  `json:"rows"`
	Error string `json:"error"`
	First string `json:"first"`
}

// particulars are what differs between errors of one kind: values, not column names.
var particulars = regexp.MustCompile(`(: )"(?:[^"\\]|\\.)*"|\b\d+(?:\.\d+)?\b`)

func kindOf(reason string) string { return particulars.ReplaceAllString(reason, "$1") }

// Of sums up the result of so many rows, which locate names for people.
func Of(t *result.Table, rows int, locate func(row int) string) *Summary {
	s := &Summary{Rows: int64(rows), Nulls: map[string]int64{}, Unknown: map[string]int64{}}
	s.Histogram = histogramOf(t)
	s.Shadow = compare(locate, t)
	s.addFailures(locate, t)
	for _, count := range t.Counts {
		s.Nulls[count.Feature] += count.Nulls
		if count.Unknown > 0 {
			s.Unknown[count.Feature] += count.Unknown
		}
	}
	return s
}

// Add counts the rows that come next.
func (s *Summary) Add(next *Summary) {
	s.Histogram = s.Histogram.plus(next.Histogram)
	s.Shadow = s.Shadow.plus(next.Shadow)
	s.Tallies = s.Tallies.Plus(next.Tallies)
	for _, e := range next.Errors {
		s.countFor(e.Error, e.First).Rows += e.Rows
	}
	s.Rows += next.Rows
	s.Failed += next.Failed
	s.SkippedRows += next.SkippedRows
	s.Scored = s.Rows - s.Failed - s.SkippedRows
	s.Blank += next.Blank
	s.Skipped += next.Skipped
	s.Nulls = addCounts(s.Nulls, next.Nulls)
	s.Unknown = addCounts(s.Unknown, next.Unknown)
}

// AddFailure counts one more row as failed.
func (s *Summary) AddFailure(reason, location string) {
	s.countFor(reason, location).Rows++
	s.Failed++
}

// Clone shares nothing that Add changes.
func (s Summary) Clone() Summary {
	s.Errors = slices.Clone(s.Errors)
	s.Nulls = maps.Clone(s.Nulls)
	s.Unknown = maps.Clone(s.Unknown)
	return s
}

func addCounts(sum, more map[string]int64) map[string]int64 {
	if sum == nil {
		sum = map[string]int64{}
	}
	for column, count := range more {
		sum[column] += count
	}
	return sum
}

func (s *Summary) addFailures(locate func(int) string, t *result.Table) {
	hasFailures := func(b table.Batch) bool { return b.Columns[len(b.Columns)-1].Nulls < b.Rows }
	if !slices.ContainsFunc(t.Batches, hasFailures) {
		return
	}
	var lastReason string
	var count *ErrorCount
	for row := range t.All() {
		if !row.Failed() {
			continue
		}
		if count == nil || lastReason != string(row.Reason()) {
			lastReason = string(row.Reason())
			count = s.countFor(lastReason, locate(row.Input))
		}
		count.Rows++
		s.Failed++
	}
}

func (s *Summary) countFor(reason, location string) *ErrorCount {
	kind := kindOf(reason)
	at := slices.IndexFunc(s.Errors, func(e ErrorCount) bool { return e.Error == reason || kindOf(e.Error) == kind })
	switch {
	case at >= 0:
		return &s.Errors[at]
	case len(s.Errors) == maxErrorKinds:
		s.Errors = append(s.Errors, ErrorCount{Error: "other errors", First: location})
	case len(s.Errors) < maxErrorKinds:
		s.Errors = append(s.Errors, ErrorCount{Error: reason, First: location})
	}
	return &s.Errors[len(s.Errors)-1]
}

// Finish gives the summary as it is shown.
func (s Summary) Finish(gates Gates, took time.Duration) *Summary {
	s.Compared = gates.compare(&s)
	s.Gates = gates.judge(&s, s.Compared)
	s.Tallies = nil
	if gates.Baseline != nil {
		s.Drift = drift.ByName(s.Compared)
	}
	s.Seconds = took.Round(time.Millisecond).Seconds()
	s.Errors = append([]ErrorCount{}, s.Errors...)
	slices.SortStableFunc(s.Errors, func(a, b ErrorCount) int { return cmp.Compare(b.Rows, a.Rows) })
	s.Histogram = s.Histogram.coarse()
	s.Shadow = s.Shadow.finished()
	return &s
}

// Print writes the summary for people.
func (s *Summary) Print(out io.Writer) {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("%d rows in: %d scored, %d failed, in %.1fs", s.Rows, s.Scored, s.Failed, s.Seconds)
	if s.SkippedRows > 0 {
		line("%d of them were skipped by --where", s.SkippedRows)
	}
	if s.Resumed > 0 {
		line("%d of them were done by an earlier run", s.Resumed)
	}
	if s.Blank > 0 {
		line("%d of them were lines of only separators, which are rows because the model uses every column", s.Blank)
	}
	if s.Skipped > 0 {
		line("%d lines of only separators were skipped", s.Skipped)
	}
	if s.Escaped > 0 {
		line("%d cells start with ' so that no spreadsheet runs them as formulas; --raw-formulas turns that off",
			s.Escaped)
	}
	if u := s.Usage; u.InputTokens+u.OutputTokens > 0 {
		line("the model has read %d tokens, and written %d", u.InputTokens, u.OutputTokens)
	}
	if s.Usage.CutRows > 0 {
		line("%d texts were cut to the model's limit; --truncate=false fails them instead", s.Usage.CutRows)
	}
	for _, l := range s.Lookups {
		line("lookup %s: %d rows found, %d not", errtext.Printable(l.Name), l.Hits, l.Misses)
	}
	if len(s.Errors) > 0 {
		line("\nCommonest errors, each with its first row:")
	}
	for _, e := range s.Errors[:min(len(s.Errors), errorsShown)] {
		line("%9d  %s: %s", e.Rows, e.First, errtext.Printable(e.Error))
	}
	printCounts(line, "Nulls", s.Nulls)
	printCounts(line, "Categories that the model does not know", s.Unknown)
	// The largest number of an embedding tells nothing.
	if isEmbedding := s.Histogram != nil && s.Histogram.IsList && s.Usage.InputTokens > 0; !isEmbedding {
		s.Histogram.print(line)
	}
	s.Shadow.print(line)
	s.printDrift(line)
	_, _ = io.WriteString(out, text.String())
}

func (s *Summary) printDrift(line func(string, ...any)) {
	if s.Drift == nil {
		return
	}
	line("\nBeside the baseline, %s.", s.Gates[0].Text)
	for i, c := range s.Compared {
		if !math.IsNaN(c.PSI) && (i < columnsShown || c.IsScore) {
			line("%9.3f  %s", c.PSI, errtext.Printable(c.Name))
		}
	}
}

func printCounts(line func(string, ...any), title string, counts map[string]int64) {
	columns := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(column string) bool {
		return counts[column] == 0
	})
	slices.SortStableFunc(columns, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	if len(columns) > 0 {
		line("\n%s:", title)
	}
	for _, column := range columns[:min(len(columns), columnsShown)] {
		line("%9d  %s", counts[column], errtext.Printable(column))
	}
	if len(columns) > columnsShown {
		line("%9s  %d more columns; --json lists all", "", len(columns)-columnsShown)
	}
}

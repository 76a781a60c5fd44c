package summary

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/report/drift"
)

// Gates are what a job has to pass before it publishes.
type Gates struct {
	MaxFailed Allowance
	MinRows   int64
	// MaxDrift holds only with a Baseline.
	MaxDrift float64
	Baseline *drift.Baseline
}

// Verdict is that of one gate.
type Verdict struct {
	Gate   string `json:"gate"`
	Passed bool   `json:"passed"`
	Text   string `json:"text"`
	// Looser says how the job would pass.
	Looser string `json:"-"`
}

// Allow reports whether all are passed.
func (g Gates) Allow(s *Summary) bool { return len(Failed(g.judge(s, g.compare(s)))) == 0 }

// Failed gives the verdicts that are not passed.
func Failed(all []Verdict) []Verdict {
	return slices.DeleteFunc(slices.Clone(all), func(v Verdict) bool { return v.Passed })
}

func (g Gates) compare(s *Summary) []drift.Comparison {
	if g.Baseline == nil {
		return nil
	}
	return g.Baseline.Compare(s.Tallies, g.MaxDrift)
}

// judge puts drift first, as that is often why rows fail.
func (g Gates) judge(s *Summary, compared []drift.Comparison) (all []Verdict) {
	if g.Baseline != nil {
		all = append(all, g.judgeDrift(compared))
	}
	tried := s.Rows - s.SkippedRows
	text := fmt.Sprintf("%d of %d rows failed, and --max-failed is %s", s.Failed, tried, &g.MaxFailed)
	all = append(all, Verdict{"max-failed", g.MaxFailed.Allows(s), text, "a higher --max-failed"})
	if scored := tried - s.Failed; g.MinRows > 0 {
		text := fmt.Sprintf("%d rows were scored, and --min-rows is %d", scored, g.MinRows)
		all = append(all, Verdict{"min-rows", scored >= g.MinRows, text, "a lower --min-rows"})
	}
	return all
}

func (g Gates) judgeDrift(compared []drift.Comparison) Verdict {
	v := Verdict{Gate: "max-drift", Passed: true, Looser: "a higher --max-drift"}
	limit := cmp.Or(g.MaxDrift, drift.DefaultLimit)
	drifted, open := drift.Only(drift.Drifted, compared), drift.Only(drift.TooFewRows, compared)
	switch {
	case len(drifted) > 0:
		v.Passed = false
		v.Text = fmt.Sprintf("drift in %s, and --max-drift is %g", drift.List(drifted), limit)
	case len(open) == len(compared):
		v.Text = "there are too few rows for a verdict on drift"
	case len(open) > 0:
		v.Text = fmt.Sprintf("no drift beyond chance; %d of %d columns have too few rows for a verdict",
			len(open), len(compared))
	default:
		v.Text = fmt.Sprintf("no drift above --max-drift, which is %g", limit)
	}
	return v
}

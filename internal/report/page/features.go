package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/report/drift"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/summary"
)

const featuresShown, binsShown = 500, 22

func splitFeatures(s *summary.Summary) (drifted, others []drift.Comparison) {
	for _, c := range s.Compared {
		switch {
		case c.IsScore:
		case c.Verdict == drift.Drifted:
			drifted = append(drifted, c)
		default:
			others = append(others, c)
		}
	}
	return drifted, others
}

func cards(s *summary.Summary, features []drift.Comparison) markup {
	if len(features) == 0 {
		return ""
	}
	var all []any
	for _, c := range features[:min(len(features), featuresShown)] {
		all = append(all, card(s, c))
	}
	return tag(`div class="cards"`, all) + more(len(features))
}

func more(features int) markup {
	if features <= featuresShown {
		return ""
	}
	return tag("p", fmt.Sprintf("%d more are in the summary that --json prints.", features-featuresShown))
}

func card(s *summary.Summary, c drift.Comparison) markup {
	class, verdict := "steady", fmt.Sprintf("PSI %.2f", c.PSI)
	switch c.Verdict {
	case drift.Drifted:
		class, verdict = "drifted", "Drifted, "+verdict
	case drift.TooFewRows:
		verdict = "Too few rows"
	}
	bins := fewer(c.Bins)
	var longest float64
	for _, bin := range bins {
		longest = max(longest, bin.Baseline, bin.Share)
	}
	rows := [][]any{{"", "", tag(`span class="then"`, "Baseline"), tag(`span class="now"`, "Now")}}
	for _, bin := range bins {
		bars := bar("then", bin.Baseline, longest) + bar("now", bin.Share, longest)
		rows = append(rows, []any{tag("bdi", bin.Label), bars, percent(bin.Baseline), percent(bin.Share)})
	}
	title := tag("h3", tag("bdi", c.Name), tag("small", verdict))
	return tag(`article class="`+class+`"`, title, remarks(s, c), grid("bins", rows...))
}

// fewer makes one bin of the smallest categories. The last few bins are no categories.
func fewer(bins []drift.Bin) []drift.Bin {
	const last = 3
	if len(bins) <= binsShown {
		return bins
	}
	largest := slices.Clone(bins[:len(bins)-last])
	slices.SortStableFunc(largest, func(a, b drift.Bin) int {
		return cmp.Compare(max(b.Baseline, b.Share), max(a.Baseline, a.Share))
	})
	smallest := largest[binsShown-last-1:]
	rest := drift.Bin{Label: fmt.Sprint(len(smallest), " more")}
	for _, bin := range smallest {
		rest.Baseline += bin.Baseline
		rest.Share += bin.Share
	}
	return slices.Concat(largest[:binsShown-last-1], []drift.Bin{rest}, bins[len(bins)-last:])
}

func remarks(s *summary.Summary, c drift.Comparison) (all []any) {
	if !math.IsNaN(c.Mean) && !math.IsNaN(c.BaselineMean) {
		now, then := drift.Spell(c.Mean)[0], drift.Spell(c.BaselineMean)[0]
		all = append(all, tag("p", "The mean is "+now+", and was "+then+"."))
	}
	if unknown := share(s, s.Unknown[c.Name]); unknown+c.BaselineUnknown > 0 {
		all = append(all, tag("p", "The model does not know the category of "+percent(unknown)+
			" of the rows, and of "+percent(c.BaselineUnknown)+" in the baseline."))
	}
	if len(c.Examples) > 0 {
		all = append(all, tag("p", "Not in the baseline: ", tag("bdi", errtext.List(c.Examples))))
	}
	return all
}

func share(s *summary.Summary, rows int64) float64 {
	return float64(rows) / float64(max(1, s.Rows-s.SkippedRows))
}

// gaps stands in for the cards, in a job with no baseline.
func gaps(s *summary.Summary) markup {
	if s.Compared != nil || len(s.Nulls) == 0 {
		return ""
	}
	names := slices.Sorted(maps.Keys(s.Nulls))
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Compare(max(s.Nulls[b], s.Unknown[b]), max(s.Nulls[a], s.Unknown[a]))
	})
	rows := [][]any{{"", "Nulls", "Unknown categories"}}
	for _, name := range names[:min(len(names), featuresShown)] {
		rows = append(rows, []any{name, percent(share(s, s.Nulls[name])), percent(share(s, s.Unknown[name]))})
	}
	hint := tag("p", "With --baseline, each is shown beside the training data.")
	return grid("gaps", rows...) + more(len(names)) + hint
}

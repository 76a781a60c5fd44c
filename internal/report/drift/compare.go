package drift

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/report/errtext"
)

const (
	// DefaultLimit is the PSI that is commonly taken for a large shift.
	DefaultLimit = 0.25
	// minRows is what each side needs for any verdict.
	minRows = 100
	// leastShare stands in for that of an empty bin, whose logarithm is infinite.
	leastShare = 1e-4
	// deviations leaves chance little room to pass for drift, even among hundreds of features.
	deviations = 4
)

// Verdict is that on one feature.
type Verdict int

// TooFewRows also holds for a PSI above the limit that chance could explain.
const (
	TooFewRows Verdict = iota
	Steady
	Drifted
)

// Comparison holds one feature, or the score, against the baseline.
type Comparison struct {
	Name    string
	IsScore bool
	Verdict Verdict
	// PSI is NaN if either side has under a hundred rows.
	PSI float64
	// The last of the Bins is for nulls.
	Bins []Bin
	// The means are NaN unless the feature is a number.
	BaselineMean, Mean float64
	// BaselineUnknown is the share of the baseline whose category the model does not know.
	BaselineUnknown float64
	// Examples are values that the baseline has none like.
	Examples []string
}

// Bin has its share of each side's rows.
type Bin struct {
	Label           string
	Baseline, Share float64
}

// Compare puts the worst features first, and the score last. A limit of zero is the DefaultLimit.
func (b *Baseline) Compare(tallies Tallies, limit float64) []Comparison {
	var features, score []Comparison
	for _, own := range b.bins {
		c := own.compare(tallies[own.name], cmp.Or(limit, DefaultLimit))
		if own.name != scoreKey {
			features = append(features, c)
			continue
		}
		c.Name = b.scoreName
		c.IsScore = true
		score = append(score, c)
	}
	rank := map[Verdict]int{Drifted: 1}
	slices.SortStableFunc(features, func(x, y Comparison) int {
		return cmp.Or(cmp.Compare(rank[y.Verdict], rank[x.Verdict]), cmp.Compare(y.PSI, x.PSI))
	})
	return append(features, score...)
}

func (b *bins) compare(t tally, limit float64) Comparison {
	rows := make([]float64, len(b.rows))
	for bin, count := range t.Rows {
		rows[bin] = float64(count)
	}
	c := Comparison{Name: b.name, PSI: math.NaN(), BaselineMean: math.NaN(), Mean: math.NaN(), Examples: t.Examples}
	c.Bins = b.shown(shares(b.rows), shares(rows))
	c.BaselineUnknown = float64(b.unknown) / max(1, total(b.rows))
	if b.edges != nil {
		c.BaselineMean = b.mean
		c.Mean = t.Mean.value()
	}
	if math.Round(min(total(rows), total(b.rows))) < minRows {
		return c
	}
	c.PSI = psi(shares(b.rows), shares(rows))
	switch {
	case c.PSI <= limit:
		c.Verdict = Steady
	case !mayBeChance(b.rows, rows):
		c.Verdict = Drifted
	}
	return c
}

// shown puts the commonest categories first, and makes one bin of the rare ones. It leaves out those that are
// empty, but for that of nulls.
func (b *bins) shown(baseline, shares []float64) (all []Bin) {
	rare := Bin{Label: rareLabel}
	for bin, label := range b.labels[:b.otherBin()] {
		if label == rareLabel {
			rare.Baseline += baseline[bin]
			rare.Share += shares[bin]
		} else {
			all = append(all, Bin{label, baseline[bin], shares[bin]})
		}
	}
	if b.categories != nil {
		slices.SortStableFunc(all, func(x, y Bin) int { return cmp.Compare(y.Baseline, x.Baseline) })
	}
	other, null := b.otherBin(), b.nullBin()
	all = append(all, rare, Bin{b.labels[other], baseline[other], shares[other]})
	all = slices.DeleteFunc(all, func(bin Bin) bool { return bin.Baseline+bin.Share == 0 })
	return append(all, Bin{b.labels[null], baseline[null], shares[null]})
}

func total(rows []float64) (sum float64) {
	for _, count := range rows {
		sum += count
	}
	return sum
}

func shares(rows []float64) (all []float64) {
	sum := max(1, total(rows))
	for _, count := range rows {
		all = append(all, count/sum)
	}
	return all
}

// psi is the population stability index.
func psi(baseline, shares []float64) (sum float64) {
	for bin := range baseline {
		before, now := max(baseline[bin], leastShare), max(shares[bin], leastShare)
		sum += (now - before) * math.Log(now/before)
	}
	return sum
}

// mayBeChance is a G-test of whether both are samples of one distribution.
func mayBeChance(a, b []float64) bool {
	shareOfA := total(a) / (total(a) + total(b))
	term := func(seen, expected float64) float64 {
		if seen == 0 {
			return 0
		}
		return 2 * seen * math.Log(seen/expected)
	}
	g, freedom := 0.0, -1.0
	for bin := range a {
		if both := a[bin] + b[bin]; both > 0 {
			g += term(a[bin], both*shareOfA) + term(b[bin], both*(1-shareOfA))
			freedom++
		}
	}
	// The baseline has also chosen the bins, which makes rare categories vary up to twice as much.
	g /= 2
	// By Wilson and Hilferty, the cube root of a chi-square is nearly normal.
	variance := 2 / (9 * freedom)
	return math.Cbrt(g/freedom) < 1-variance+deviations*math.Sqrt(variance)
}

// Only gives the comparisons that have this verdict.
func Only(verdict Verdict, all []Comparison) []Comparison {
	return slices.DeleteFunc(slices.Clone(all), func(c Comparison) bool { return c.Verdict != verdict })
}

// List names the first few, each with its PSI.
func List(all []Comparison) string {
	const most = 5
	var names []string
	for _, c := range all[:min(len(all), most)] {
		names = append(names, fmt.Sprintf("%s (PSI %.2f)", errtext.Quote(c.Name), c.PSI))
	}
	if len(all) > most {
		names = append(names, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(names, ", ")
}

// ByName has the PSI of each that has one.
func ByName(all []Comparison) map[string]float64 {
	byName := map[string]float64{}
	for _, c := range all {
		if !math.IsNaN(c.PSI) {
			byName[c.Name] = c.PSI
		}
	}
	return byName
}

package drift

import (
	"maps"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table/result"
)

const maxExamples = 3

// Tallies say how some rows fill the bins of a Baseline, by the names of the features. A job's state has them.
type Tallies map[string]tally

type tally struct {
	Rows []int64
	Mean mean
	// Examples are some values that fit no bin.
	Examples []string `json:",omitempty"`
}

// mean leaves out infinities, and what could add up to one.
type mean struct{ Sum, Count float64 }

func (m *mean) add(number, weight float64) {
	if math.Abs(number) < 1e200 {
		m.Sum += number * weight
		m.Count += weight
	}
}

// value is NaN if there was no number.
func (m mean) value() float64 { return m.Sum / m.Count }

// Count passes over features that the baseline does not have.
func (b *Baseline) Count(s Sample) Tallies {
	tallies := Tallies{}
	b.countInto(tallies, s)
	return tallies
}

func (b *Baseline) countInto(tallies Tallies, s Sample) {
	for _, f := range s.features {
		if own := b.byName[f.Name]; own != nil {
			tallies[f.Name] = own.count(tallies[f.Name], f, int64(s.weight))
		}
	}
}

func (b *bins) count(t tally, f result.Feature, weight int64) tally {
	if t.Rows == nil {
		t.Rows = make([]int64, len(b.labels))
	}
	for _, number := range f.Numbers {
		bin := b.ofNumber(number)
		t.Rows[bin] += weight
		t.Mean.add(number, float64(weight))
		if bin == b.otherBin() {
			t.noteExample(categoryOf(number))
		}
	}
	for _, text := range f.Texts {
		bin := b.ofCategory(text)
		t.Rows[bin] += weight
		if bin == b.otherBin() {
			t.noteExample(text)
		}
	}
	t.Rows[b.otherBin()] += weight * int64(f.Others)
	t.Rows[b.nullBin()] += weight * int64(f.Nulls)
	return t
}

func (t *tally) noteExample(text string) {
	if len(t.Examples) < maxExamples && !slices.Contains(t.Examples, text) {
		t.Examples = append(slices.Clip(t.Examples), text)
	}
}

// Plus leaves both as they are.
func (t Tallies) Plus(more Tallies) Tallies {
	if len(more) == 0 {
		return t
	}
	sum := Tallies{}
	maps.Copy(sum, t)
	for name, other := range more {
		own := sum[name]
		rows := slices.Clone(other.Rows)
		for bin, count := range own.Rows {
			rows[bin] += count
		}
		own.Rows = rows
		own.Mean = mean{own.Mean.Sum + other.Mean.Sum, own.Mean.Count + other.Mean.Count}
		for _, text := range other.Examples {
			own.noteExample(text)
		}
		sum[name] = own
	}
	return sum
}

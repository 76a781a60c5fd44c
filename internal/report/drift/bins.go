package drift

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

const (
	// A category has a bin of its own if it has so many rows, and such a share. The others share a few bins, or
	// chance alone would fill hundreds of them unevenly.
	commonRows, commonShare = 20, 0.01
	rareBins                = 10
	rareLabel               = "rarer ones"
)

// bins are those of one feature. The last two are for values that fit no other, and for nulls.
type bins struct {
	name   string
	labels []string
	// A feature has edges, each of which ends a bin, or else categories with their bins.
	edges      []float64
	categories map[string]int
	// rows has the baseline's in each bin.
	rows    []float64
	mean    float64
	unknown int64
}

func (b *bins) otherBin() int { return len(b.labels) - 2 }

func (b *bins) nullBin() int { return len(b.labels) - 1 }

func (b *bins) add(label string, rows float64) {
	b.labels = append(b.labels, label)
	b.rows = append(b.rows, rows)
}

func newBins(c *column) *bins {
	b := &bins{name: c.name, unknown: c.unknown}
	switch {
	case c.numbers.seen+c.texts.seen == 0:
		b.add("not null", float64(c.others))
	case c.isCategorical || c.texts.seen > c.numbers.seen:
		b.add("new values", b.addCategories(c)+float64(c.others))
	default:
		b.addDeciles(c.numbers)
		b.add("no number", float64(c.texts.seen+c.others))
	}
	b.add("null", float64(c.nulls))
	return b
}

// rounded makes one number of a float32 and of the text that is written for it.
func rounded(number float64) float64 { return float64(float32(number)) }

func (b *bins) addDeciles(numbers reservoir[float64]) {
	var finite mean
	for _, number := range numbers.kept {
		finite.add(number, 1)
	}
	b.mean = finite.value()
	sorted := numbers.kept
	roundAndSort(sorted)
	upTo := func(edge float64) int {
		count, _ := slices.BinarySearch(sorted, math.Nextafter(edge, math.Inf(1)))
		return count
	}
	for decile := 1; decile < 10; decile++ {
		edge := quantile(sorted, decile)
		// Without a bin of its own, a value that fills several deciles would hide all that is below it.
		if below := math.Nextafter(edge, math.Inf(-1)); 10*(upTo(edge)-upTo(below)) >= len(sorted) {
			b.edges = append(b.edges, below)
		}
		b.edges = append(b.edges, edge)
	}
	b.edges = slices.Compact(slices.Sorted(slices.Values(b.edges)))
	before := 0
	for i, label := range labelsBetween(b.edges) {
		end := len(sorted)
		if i < len(b.edges) {
			end = upTo(b.edges[i])
		}
		b.add(label, float64(end-before)*numbers.weight())
		before = end
	}
}

// quantile is numpy's, but is finite.
func quantile(sorted []float64, decile int) float64 {
	at := func(i int) float64 { return min(max(sorted[min(i, len(sorted)-1)], -1e300), 1e300) }
	tenths := decile * (len(sorted) - 1)
	low, high := at(tenths/10), at(tenths/10+1)
	return low + (high-low)*float64(tenths%10)/10
}

func labelsBetween(edges []float64) (labels []string) {
	isJustBelow := func(i int) bool { return i+1 < len(edges) && math.Nextafter(edges[i], math.Inf(1)) == edges[i+1] }
	var shown []float64
	for i, edge := range edges {
		if isJustBelow(i) {
			edge = edges[i+1]
		}
		shown = append(shown, edge)
	}
	texts := Spell(shown...)
	for i := range edges {
		switch {
		case i == 0 && isJustBelow(i):
			labels = append(labels, "under "+texts[i])
		case i == 0:
			labels = append(labels, "up to "+texts[i])
		case isJustBelow(i - 1):
			labels = append(labels, texts[i])
		default:
			labels = append(labels, texts[i-1]+" to "+texts[i])
		}
	}
	return append(labels, "over "+texts[len(edges)-1])
}

// Spell gives numbers three digits, or as many as keep neighbours apart.
func Spell(numbers ...float64) []string {
	texts := make([]string, len(numbers))
	for digits := 3; ; digits++ {
		areApart := true
		for i, number := range numbers {
			short, _ := strconv.ParseFloat(fmt.Sprintf("%.*g", digits, number), 64)
			texts[i] = strconv.FormatFloat(short, 'g', -1, 64)
			if size := math.Abs(short); 1e4 <= size && size < 1e15 {
				texts[i] = humanize.Commaf(short)
			}
			areApart = areApart && (i == 0 || texts[i] != texts[i-1] || number == numbers[i-1])
		}
		if areApart || digits == 17 {
			return texts
		}
	}
}

func categoryOf(number float64) string {
	if number == math.Trunc(number) && math.Abs(number) < 1e18 {
		return strconv.FormatInt(int64(number), 10)
	}
	return strconv.FormatFloat(number, 'g', -1, 32)
}

// addCategories returns the rows whose category no other has. As many of another sample's would be new.
func (b *bins) addCategories(c *column) (lone float64) {
	seen, rows := map[string]int{}, map[string]float64{}
	for _, number := range c.numbers.kept {
		seen[categoryOf(number)]++
		rows[categoryOf(number)] += c.numbers.weight()
	}
	for _, text := range c.texts.kept {
		seen[text]++
		rows[text] += c.texts.weight()
	}
	for range rareBins {
		b.add(rareLabel, 0)
	}
	b.categories = map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		bin := int(crc32.ChecksumIEEE([]byte(name)) % rareBins)
		switch {
		case seen[name] >= commonRows && rows[name] >= commonShare*float64(c.numbers.seen+c.texts.seen):
			bin = len(b.labels)
			b.add("“"+name+"”", rows[name])
		case seen[name] == 1:
			lone += rows[name]
		default:
			b.rows[bin] += rows[name]
		}
		b.categories[name] = bin
	}
	return lone
}

func (b *bins) ofNumber(number float64) int {
	if b.edges == nil {
		return b.ofCategory(categoryOf(number))
	}
	number = rounded(number)
	bin := 0
	// The compiler makes this loop free of branches, which a search would mostly guess wrong.
	for _, edge := range b.edges {
		above := 0
		if number > edge {
			above = 1
		}
		bin += above
	}
	return bin
}

func (b *bins) ofCategory(name string) int {
	if bin, isKnown := b.categories[name]; isKnown {
		return bin
	}
	return b.otherBin()
}

package summary

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/result"
)

const (
	maxFineBins = 200
	maxBins     = 12
	finestPower = -9
	barWidth    = 30
)

// Histogram is the spread of one output. A list counts with its largest value, unless it is of two classes.
type Histogram struct {
	Column   string `json:"column"`
	IsList   bool   `json:"largest_of_list"`
	IsSecond bool   `json:"second_class,omitempty"`
	Bins     []Bin  `json:"bins"`

	// While the job runs, bin i of Fine starts at i times ten to the Power.
	Fine  map[int]int64 `json:"fine,omitempty"`
	Power int           `json:"power,omitempty"`
}

// Bin counts the scores from From up to, but not including, To.
type Bin struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Rows int64   `json:"rows"`
}

func isNumber(f *table.Field) bool { return f.Kind == table.Float || f.Kind == table.Int }

// histogramOf takes a Python classifier's probabilities, since its labels may be numbers too, or
// else the model's first output of numbers. It is nil if there is none.
func histogramOf(t *result.Table) *Histogram {
	holdsNumbers := func(f *table.Field) bool { return isNumber(f) || f.IsList() && isNumber(f.Children[0]) }
	isProbabilities := func(f *table.Field) bool { return f.Name == "predict_proba" && holdsNumbers(f) }
	at := slices.IndexFunc(t.Outputs(), isProbabilities)
	if at < 0 {
		at = slices.IndexFunc(t.Outputs(), holdsNumbers)
	}
	if at < 0 {
		return nil
	}
	f := t.Outputs()[at]
	at = slices.Index(t.Schema.Fields, f)
	values := make([]float64, 0, t.Rows())
	h := &Histogram{Column: f.Name, Power: finestPower}
	var own []float64
	for _, batch := range t.Batches {
		if f.Kind == table.Float {
			values = appendFinite(values, &batch.Columns[at])
			continue
		}
		for row := range batch.Rows {
			own = number.AppendFloats(own[:0], &batch.Columns[at], row)
			if len(own) == 0 || !isCountable(slices.Max(own)) {
				continue
			}
			h.IsSecond = h.IsSecond || scores.AreTwoClasses(own)
			values = append(values, scores.Headline(own))
		}
	}
	h.IsList = f.IsList() && !h.IsSecond
	if len(values) > 0 {
		h.count(values)
	}
	return h
}

func isCountable(value float64) bool { return math.Abs(value) < 1e300 }

// appendFinite is the quick way, for a column of plain floats.
func appendFinite(values []float64, column *table.Array) []float64 {
	for row := range column.Len {
		if value := column.Float(row); column.Marked(row) && isCountable(value) {
			values = append(values, value)
		}
	}
	return values
}

func floorDiv(a, b int) int { return int(math.Floor(float64(a) / float64(b))) }

// count fills an empty histogram.
func (h *Histogram) count(values []float64) {
	low, high := values[0], values[0]
	// min and max would spend most of their time on NaN, of which there is none.
	for _, value := range values {
		if value < low {
			low = value
		} else if value > high {
			high = value
		}
	}
	for max(high-low, max(high, -low)/1e9)/math.Pow10(h.Power) > maxFineBins {
		h.Power++
	}
	scale := math.Pow10(-h.Power)
	first := int(math.Floor(low * scale))
	var counts [maxFineBins + 3]int64
	for _, value := range values {
		counts[int(math.Floor(value*scale))-first]++
	}
	h.Fine = map[int]int64{}
	for i, count := range counts {
		if count > 0 {
			h.Fine[first+i] = count
		}
	}
}

// plus gives a new histogram, and leaves both as they are. Either may be nil.
func (h *Histogram) plus(other *Histogram) *Histogram {
	if h == nil || other == nil || other.Column != h.Column {
		return cmp.Or(h, other)
	}
	sum := *h
	sum.IsSecond = h.IsSecond || other.IsSecond
	sum.IsList = h.IsList && other.IsList
	sum.Power = max(h.Power, other.Power)
	sum.Fine = h.fineAt(sum.Power)
	for bin, count := range other.fineAt(sum.Power) {
		sum.Fine[bin] += count
	}
	for sum.width() > maxFineBins {
		sum.Fine = merge(sum.Fine, 10)
		sum.Power++
	}
	return &sum
}

func (h *Histogram) fineAt(power int) map[int]int64 {
	bins := merge(h.Fine, 1)
	for range power - h.Power {
		bins = merge(bins, 10)
	}
	return bins
}

// width is from the lowest fine bin to the highest.
func (h *Histogram) width() int {
	if len(h.Fine) == 0 {
		return 0
	}
	used := slices.Collect(maps.Keys(h.Fine))
	return slices.Max(used) - slices.Min(used)
}

func merge(bins map[int]int64, by int) map[int]int64 {
	merged := make(map[int]int64, len(bins)/by)
	for bin, count := range bins {
		merged[floorDiv(bin, by)] += count
	}
	return merged
}

// coarse joins the fine bins into a few with round edges.
func (h *Histogram) coarse() *Histogram {
	if h == nil || len(h.Fine) == 0 {
		return nil
	}
	used := slices.Sorted(maps.Keys(h.Fine))
	steps := []int{1, 2, 5, 10, 20, 50}
	step := steps[slices.IndexFunc(steps, func(step int) bool {
		return floorDiv(used[len(used)-1], step)-floorDiv(used[0], step) < maxBins
	})]
	edge := func(bin int) float64 {
		value, _ := strconv.ParseFloat(strconv.Itoa(bin*step)+"e"+strconv.Itoa(h.Power), 64)
		return value
	}
	out := &Histogram{Column: h.Column, IsList: h.IsList, IsSecond: h.IsSecond}
	bins := merge(h.Fine, step)
	for bin := floorDiv(used[0], step); bin <= floorDiv(used[len(used)-1], step); bin++ {
		out.Bins = append(out.Bins, Bin{edge(bin), edge(bin + 1), bins[bin]})
	}
	return out
}

// Title says what is counted.
func (h *Histogram) Title() string {
	switch {
	case h.IsSecond:
		return h.Column + ", of the second class"
	case h.IsList:
		return h.Column + ", the largest of each row"
	}
	return h.Column
}

func (h *Histogram) print(line func(string, ...any)) {
	if h == nil {
		return
	}
	line("\n%s:", errtext.Printable(h.Title()))
	most := slices.MaxFunc(h.Bins, func(a, b Bin) int { return int(a.Rows - b.Rows) }).Rows
	for _, bin := range h.Bins {
		line("%9d  %8g to %-8g %s",
			bin.Rows, bin.From, bin.To, strings.Repeat("#", int((bin.Rows*barWidth+most-1)/most)))
	}
}

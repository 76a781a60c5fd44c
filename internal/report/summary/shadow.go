package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/scores"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

const differencesShown = 5

// Comparison holds a shadow's scores against the main model's.
type Comparison struct {
	// Rows have a score from both. Missed have one only from the main model.
	Rows   int64 `json:"rows"`
	Missed int64 `json:"missed"`
	// Classified of the Rows have a class from both, and OtherClass of those not the same.
	Classified int64 `json:"classified"`
	OtherClass int64 `json:"other_class"`
	// Measured of the Rows have numbers that can be compared.
	Measured          int64   `json:"measured"`
	MeanDifference    float64 `json:"mean_difference"`
	LargestDifference float64 `json:"largest_difference"`
	// Largest are the rows that differ most.
	Largest []RowDifference `json:"largest"`

	// While the job runs, Guessed of the Classified have their class from a single number.
	Guessed int64 `json:"guessed,omitempty"`
}

// RowDifference is one row on which the two differ.
type RowDifference struct {
	Row        string  `json:"row"`
	Difference float64 `json:"difference"`
	Main       string  `json:"main"`
	Shadow     string  `json:"shadow"`
}

// compare is nil for a result that has no shadow.
func compare(locate func(int) string, t *result.Table) *Comparison {
	if !slices.ContainsFunc(t.Outputs(), scores.IsShadow) {
		return nil
	}
	own, shadow := scores.Find(t)
	sum := &Comparison{}
	for row := range t.All() {
		if row.Failed() {
			continue
		}
		if !shadow.Has(row) {
			sum.Missed++
			continue
		}
		d := scores.Compare(row, own, shadow)
		sum.add(d)
		isLarge := len(sum.Largest) < differencesShown || d.Size > sum.Largest[differencesShown-1].Difference
		if d.Size > 0 && isLarge {
			sum.keep(RowDifference{describeRow(locate, t, row), d.Size, show(row, own), show(row, shadow)})
		}
	}
	return sum
}

func (c *Comparison) add(d scores.Difference) {
	c.Rows++
	if d.HasClasses {
		c.Classified++
	}
	if d.MayBeNoClass {
		c.Guessed++
	}
	if d.OtherClass {
		c.OtherClass++
	}
	if !math.IsNaN(d.Size) {
		c.Measured++
		c.MeanDifference += (d.Size - c.MeanDifference) / float64(c.Measured)
		c.LargestDifference = max(c.LargestDifference, d.Size)
	}
}

func (c *Comparison) keep(rows ...RowDifference) {
	c.Largest = slices.Concat(c.Largest, rows)
	slices.SortStableFunc(c.Largest, func(a, b RowDifference) int { return cmp.Compare(b.Difference, a.Difference) })
	c.Largest = c.Largest[:min(len(c.Largest), differencesShown)]
}

// describeRow names it by its place and its first kept column.
func describeRow(locate func(int) string, t *result.Table, row result.Row) string {
	if first := t.Schema.Fields[0]; first != t.Outputs()[0] {
		value := table.AppendText(nil, &row.Columns[0], row.At)
		return fmt.Sprintf("%s (%s %.40s)", locate(row.Input), first.Name, value)
	}
	return locate(row.Input)
}

func show(row result.Row, columns scores.Columns) string {
	values := columns.Values(nil, row)
	if len(values) == 1 {
		return fmt.Sprintf("%.4g", values[0])
	}
	return fmt.Sprintf("%.120s", fmt.Sprintf("%.4g", values))
}

// plus gives a new comparison, and leaves both as they are. Either may be nil.
func (c *Comparison) plus(other *Comparison) *Comparison {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	sum := *c
	sum.Rows += other.Rows
	sum.Missed += other.Missed
	sum.Classified += other.Classified
	sum.Guessed += other.Guessed
	sum.OtherClass += other.OtherClass
	sum.Measured += other.Measured
	weight := float64(other.Measured) / float64(max(1, sum.Measured))
	sum.MeanDifference += weight * (other.MeanDifference - c.MeanDifference)
	sum.LargestDifference = max(c.LargestDifference, other.LargestDifference)
	sum.keep(other.Largest...)
	return &sum
}

// finished forgets the classes of what has turned out to be a regression.
func (c *Comparison) finished() *Comparison {
	if c == nil {
		return nil
	}
	done := *c
	done.Largest = append([]RowDifference{}, c.Largest...)
	done.Guessed = 0
	if c.Guessed > 0 && c.Classified < c.Measured {
		done.Classified = 0
		done.OtherClass = 0
	}
	return &done
}

func (c *Comparison) print(line func(string, ...any)) {
	if c == nil {
		return
	}
	line("\nThe shadow beside the main model, on %d rows:", c.Rows)
	if c.Missed > 0 {
		line("%9d  more rows have failed in the shadow, and have nulls there", c.Missed)
	}
	if c.Classified > 0 {
		line("%8.2f%%  have another class (%d rows)", 100*float64(c.OtherClass)/float64(c.Classified), c.OtherClass)
	}
	if c.Measured < c.Rows {
		line("%9d  have no numbers that can be compared", c.Rows-c.Measured)
	}
	if c.Measured > 0 {
		line("%9.3g  is the mean difference", c.MeanDifference)
		line("%9.3g  is the largest", c.LargestDifference)
	}
	if len(c.Largest) > 0 {
		line("\nThe rows that differ most:")
	}
	for _, row := range c.Largest {
		line("%9.3g  %s", row.Difference, errtext.Printable(row.Row+": "+row.Main+", and the shadow "+row.Shadow))
	}
}

// Package expect compares a job's scores with those that the user's own code has put in a column.
package expect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

const (
	worstShown = 5
	// maxItems of a list are each tried as the output that a single value stands for.
	maxItems = 32
)

// Comparison is a tofile.Receiver. It holds the column against every output, as a user may
// have stored any of them, and goes by the one that is nearest.
type Comparison struct {
	// Column is one that the result keeps.
	Column string
	// Tolerance is the difference that still counts as equal. It is relative for values above 1.
	Tolerance float64

	rows       int
	candidates []*candidate
}

// candidate is an output, or one item of an output that is a list.
type candidate struct {
	output string
	// item is whole for all of it.
	item int

	equal int
	// sum and largest are of the differences between numbers.
	sum, largest float64
	worst        []miss
}

const whole = -1

// miss is a row that differs.
type miss struct {
	difference        float64
	place, ours, want string
}

// Receive takes the next rows.
func (c *Comparison) Receive(rows tofile.Rows) error {
	fields := rows.Schema.Fields
	expected := slices.IndexFunc(fields, func(f *table.Field) bool { return f.Name == c.Column })
	if expected < 0 {
		return fmt.Errorf("the result lacks column %q", c.Column)
	}
	if rows.IsDecoupled() {
		return errors.New("a decoupled model has no one score for a row to compare")
	}
	outputs := rows.Outputs()
	for row := range rows.All() {
		c.rows++
		want := valuesOf(&row.Columns[expected], row.At)
		locate := func(m *miss) { describe(m, rows, row, expected) }
		for _, f := range outputs {
			ours := valuesOf(&row.Columns[slices.Index(fields, f)], row.At)
			if row.Failed() {
				// No value is equal to this, not even a null.
				ours = []value{{text: "\xff", number: math.NaN()}}
			}
			for _, candidate := range c.candidatesFor(f.Name, len(ours), len(want)) {
				candidate.note(candidate.pick(ours), want, c.Tolerance, locate)
			}
		}
	}
	return nil
}

func (c *Comparison) candidatesFor(output string, ours, wanted int) (found []*candidate) {
	items := 0
	if wanted <= 1 && ours > 1 {
		items = min(ours, maxItems)
	}
	for item := whole; item < items; item++ {
		if !slices.ContainsFunc(c.candidates, func(k *candidate) bool { return k.output == output && k.item == item }) {
			c.candidates = append(c.candidates, &candidate{output: output, item: item})
		}
	}
	for _, k := range c.candidates {
		if k.output == output {
			found = append(found, k)
		}
	}
	return found
}

func (k *candidate) pick(values []value) []value {
	if k.item == whole || len(values) == 1 && math.IsNaN(values[0].number) {
		return values
	}
	return values[min(k.item, len(values)):min(k.item+1, len(values))]
}

func (k *candidate) note(ours, want []value, tolerance float64, describe func(*miss)) {
	difference, isEqual := compare(ours, want, tolerance)
	if !math.IsInf(difference, 0) {
		k.largest = max(k.largest, difference)
	}
	// What is no number is as far off as can be, which must still add up.
	k.sum += min(difference, math.MaxFloat32)
	if isEqual {
		k.equal++
		return
	}
	if len(k.worst) == worstShown && difference <= k.worst[worstShown-1].difference {
		return
	}
	m := miss{difference: difference, ours: spell(ours), want: spell(want)}
	describe(&m)
	k.worst = append(k.worst, m)
	slices.SortStableFunc(k.worst, func(a, b miss) int { return cmp.Compare(b.difference, a.difference) })
	k.worst = k.worst[:min(len(k.worst), worstShown)]
}

// describe names the row by its place and its first kept column, and gives the error of one that has failed.
func describe(m *miss, rows tofile.Rows, row result.Row, expected int) {
	m.place = rows.Locate(row.Input)
	if expected != 0 {
		first := table.AppendText(nil, &row.Columns[0], row.At)
		m.place += fmt.Sprintf(" (%s %.40s)", rows.Schema.Fields[0].Name, first)
	}
	if row.Failed() {
		m.ours = fmt.Sprintf("no score (%s)", row.Reason())
	}
}

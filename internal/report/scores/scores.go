// Package scores finds the score among a model's output columns, compares those of two
// models, and keeps track of how they are spread.
package scores

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/wire"
)

// ShadowPrefix goes before the names of a shadow's columns.
const ShadowPrefix = "shadow_"

// classOutput is the one that --add class gives.
const classOutput = "predicted_class"

// Columns are those of one model in a result. Either is -1 if there is none.
type Columns struct{ Score, Class int }

// Find gives those of the model that has answered, and of its shadow.
func Find(t *result.Table) (own, shadow Columns) {
	fields := t.Schema.Fields
	outputs := t.Outputs()
	if len(outputs) == 0 {
		return Columns{-1, -1}, Columns{-1, -1}
	}
	start := slices.Index(fields, outputs[0])
	count := slices.IndexFunc(outputs, IsShadow)
	if count < 0 {
		count = len(outputs)
	}
	return among(outputs[:count], start), among(outputs[count:], start+count)
}

// IsShadow holds for a column of a shadow model.
func IsShadow(f *table.Field) bool { return f.Meta(wire.ShadowKey) != "" }

// among takes probabilities for the score, else the first floats, else the first integers.
func among(outputs []*table.Field, start int) Columns {
	first := func(tests ...func(*table.Field) bool) int {
		for _, test := range tests {
			if at := slices.IndexFunc(outputs, test); at >= 0 {
				return start + at
			}
		}
		return -1
	}
	holdsFloats := func(f *table.Field) bool { return leafOf(f).Kind == table.Float }
	holdsProbabilities := func(f *table.Field) bool {
		name := strings.ToLower(outputName(f))
		return holdsFloats(f) && strings.Contains(name, "prob") && !strings.HasPrefix(name, "probability_")
	}
	holdsIntegers := func(f *table.Field) bool { return leafOf(f).Kind == table.Int }
	isClass := func(f *table.Field) bool { return outputName(f) == classOutput }
	isLabel := func(f *table.Field) bool {
		isPlain := f.IsText() || f.Kind == table.Int || f.Kind == table.Bool
		return isPlain && outputName(f) != wire.ModelVersionColumn
	}
	return Columns{Score: first(holdsProbabilities, holdsFloats, holdsIntegers), Class: first(isClass, isLabel)}
}

func outputName(f *table.Field) string {
	if IsShadow(f) {
		return strings.TrimPrefix(f.Meta(wire.OutputKey), ShadowPrefix)
	}
	return f.Meta(wire.OutputKey)
}

func leafOf(f *table.Field) *table.Field {
	for f.IsList() {
		f = f.Children[0]
	}
	return f
}

// Values flattens a row's score. It is empty for a null, or if there is no such column.
func (c Columns) Values(values []float64, row result.Row) []float64 {
	if c.Score < 0 || !row.Columns[c.Score].Marked(row.At) {
		return values
	}
	return number.AppendFloats(values, &row.Columns[c.Score], row.At)
}

// AreTwoClasses holds for the probabilities of both.
func AreTwoClasses(values []float64) bool {
	const rounding = 1e-5
	return len(values) == 2 && areProbabilities(values) && math.Abs(values[0]+values[1]-1) < rounding
}

// Headline is the one number that stands for a row's: that of the second of two classes, and else the largest.
func Headline(values []float64) float64 {
	if AreTwoClasses(values) {
		return values[1]
	}
	return slices.Max(values)
}

// Has reports whether the model has answered the row.
func (c Columns) Has(row result.Row) bool {
	return c.Score >= 0 && row.Columns[c.Score].Marked(row.At) || c.Class >= 0 && row.Columns[c.Class].Marked(row.At)
}

// Difference is how two models disagree on a row.
type Difference struct {
	// Size is the largest between their numbers, or NaN if those cannot be compared.
	Size float64
	// HasClasses says that both give a class. MayBeNoClass says that it is only read from a number from 0 to 1.
	HasClasses, MayBeNoClass, OtherClass bool
}

// Compare takes a row that both have answered.
func Compare(row result.Row, own, shadow Columns) (d Difference) {
	var ours, theirs [8]float64
	a, b := own.Values(ours[:0], row), shadow.Values(theirs[:0], row)
	// One gives the probability of the second class, and the other those of both.
	if len(a) == 1 && len(b) == 2 || len(a) == 2 && len(b) == 1 {
		a, b = a[len(a)-1:], b[len(b)-1:]
	}
	d.Size = largestDifference(a, b)
	switch {
	case own.Class >= 0 && shadow.Class >= 0:
		d.HasClasses = true
		d.OtherClass = !bytes.Equal(
			table.AppendText(nil, &row.Columns[own.Class], row.At),
			table.AppendText(nil, &row.Columns[shadow.Class], row.At))
	case !math.IsNaN(d.Size) && areProbabilities(a) && areProbabilities(b):
		d.HasClasses = true
		d.MayBeNoClass = len(a) == 1
		d.OtherClass = own.classOf(row, a) != shadow.classOf(row, b)
	}
	return d
}

func largestDifference(a, b []float64) (largest float64) {
	if len(a) != len(b) || len(a) == 0 {
		return math.NaN()
	}
	for i := range a {
		largest = max(largest, math.Abs(a[i]-b[i]))
	}
	if math.IsInf(largest, 0) {
		return math.NaN()
	}
	return largest
}

func areProbabilities(values []float64) bool {
	return slices.Min(values) >= 0 && slices.Max(values) <= 1
}

// classOf follows the model's own choice between two classes, which may have another threshold.
func (c Columns) classOf(row result.Row, probabilities []float64) int {
	if c.Class >= 0 && row.Columns[c.Class].Field.Meta(wire.SecondClassKey) != "" {
		label := &row.Columns[c.Class]
		text := table.AppendText(nil, label, row.At)
		second := label.Field.Meta(wire.SecondClassKey)
		// Python spells a boolean with a capital.
		if string(text) == second || label.Field.Kind == table.Bool && strings.EqualFold(string(text), second) {
			return 1
		}
		return 0
	}
	switch {
	case len(probabilities) > 1:
		return slices.Index(probabilities, slices.Max(probabilities))
	case probabilities[0] >= 0.5:
		return 1
	}
	return 0
}

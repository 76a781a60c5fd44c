package fast

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/model"
)

// FrontPlan is the host's account of the steps before the last, for columns of certain types.
type FrontPlan struct {
	Numbers []computed
	Tables  []tablePlan
}

// computed is a feature that follows from one column by arithmetic.
type computed struct {
	Column     int
	Feature    int32
	Operations []operation
}

type operation struct {
	Name    string
	Operand float64
}

// Front makes a last step's matrix of a model's columns. It is safe for concurrent use.
type Front struct {
	numbers  []computed
	tables   []*lookup
	isSparse bool
	// stride is how many values it lists for each row.
	stride int
}

// NewFront takes made-up rows, and the matrix that Python has made of them.
func NewFront(plan FrontPlan, rows, matrix []byte, width int) (*Front, error) {
	batch, err := readBatch(rows)
	if err != nil {
		return nil, err
	}
	wanted, err := ReadMatrix(matrix, width)
	if err != nil {
		return nil, err
	}
	if !wanted.IsSure() {
		return nil, errors.New("they give the last step other things than numbers")
	}
	f := &Front{numbers: plan.Numbers, isSparse: wanted.isSparse, stride: len(plan.Numbers)}
	for _, t := range plan.Tables {
		learnt := newLookup(t, &batch.Columns[t.Column], wanted)
		f.tables = append(f.tables, learnt)
		f.stride += learnt.slots
	}
	var ours Matrix
	f.Transform(&ours, batch)
	return f, compare(&ours, wanted, width)
}

// compare allows no difference at all, as the least would send a row the other way at some threshold.
func compare(ours, wanted *Matrix, width int) error {
	a, b := make([]float64, width), make([]float64, width)
	for row := range ours.Rows() {
		ourFeatures, ourValues := ours.row(row)
		for at, feature := range ourFeatures {
			a[feature] = ourValues[at]
		}
		features, values := wanted.row(row)
		for at, feature := range features {
			b[feature] = values[at]
		}
		if wanted.isSparse && slices.Contains(values, 0) {
			return errors.New("their sparse matrix stores zeros")
		}
		for _, feature := range slices.Concat(ourFeatures, features) {
			isSame := a[feature] == b[feature] || math.IsNaN(a[feature]) && math.IsNaN(b[feature])
			if !isSame && !ours.unsure[row] {
				return fmt.Errorf("in a trial, Python made %v of feature %d, and Volley %v",
					b[feature], feature, a[feature])
			}
			a[feature], b[feature] = 0, 0
		}
	}
	return nil
}

// transformRows are worked on together, a column at a time.
const transformRows = 64

// Transform fills the matrix, whose memory it uses again.
func (f *Front) Transform(m *Matrix, batch table.Batch) {
	m.isSparse = f.isSparse
	m.dropsZeros = f.isSparse
	m.starts = table.Resize(m.starts, batch.Rows+1)
	m.features = table.Resize(m.features, batch.Rows*f.stride)
	m.values = table.Resize(m.values, batch.Rows*f.stride)
	m.unsure = table.Resize(m.unsure, batch.Rows)
	clear(m.unsure)
	for row := range m.starts {
		m.starts[row] = int32(row * f.stride)
	}
	var room [transformRows]float64
	var found [transformRows]int32
	for from := 0; from < batch.Rows; from += transformRows {
		values := room[:min(transformRows, batch.Rows-from)]
		slot := from * f.stride
		for _, c := range f.numbers {
			readNumbers(values, &batch.Columns[c.Column], from, m.unsure[from:])
			for _, o := range c.Operations {
				o.apply(values)
			}
			spread(m.features[slot:], m.values[slot:], f.stride, c.Feature, values)
			slot++
		}
		for _, t := range f.tables {
			entries := found[:len(values)]
			t.find(entries, &batch.Columns[t.column], from)
			t.put(m, entries, slot, f.stride)
			for i, entry := range entries {
				if entry == noEntry {
					m.unsure[from+i] = true
				}
			}
			slot += t.slots
		}
	}
}

func spread(features []int32, values []float64, stride int, feature int32, column []float64) {
	for row, value := range column {
		features[row*stride] = feature
		values[row*stride] = value
	}
}

// readNumbers gives NaN for a null.
func readNumbers(values []float64, column *table.Array, from int, unsure []bool) {
	f := column.Field
	switch {
	case f.Kind == table.Float && f.Width == 8:
		copy(values, view[float64](column.Values, model.Float64)[from:])
	case f.Kind == table.Int && f.Signed:
		for i := range values {
			values[i] = float64(column.Int(from + i))
		}
	default:
		for i := range values {
			value, _ := number.At(column, from+i)
			values[i] = value.Float64()
		}
	}
	// With a gap, pandas widens such a column, and scikit-learn then the floats beside it.
	isNarrow := f.Kind == table.Bool || f.Kind == table.Int && f.Width <= 2
	for row := range column.Unmarked(from, from+len(values)) {
		values[row-from] = math.NaN()
		unsure[row-from] = unsure[row-from] || isNarrow
	}
	for i, value := range values {
		if math.IsInf(value, 0) {
			unsure[i] = true
		}
	}
}

func (o operation) apply(values []float64) {
	switch o.Name {
	case "fill":
		for i, value := range values {
			if math.IsNaN(value) {
				values[i] = o.Operand
			}
		}
	case "subtract":
		for i := range values {
			values[i] -= o.Operand
		}
	case "divide":
		for i := range values {
			values[i] /= o.Operand
		}
	case "round":
		for i, value := range values {
			values[i] = float64(float32(value))
		}
	default:
		for i, value := range values {
			values[i] = rareOperations[o.Name](value, o.Operand)
		}
	}
}

var rareOperations = map[string]func(value, operand float64) float64{
	"add":      func(value, operand float64) float64 { return value + operand },
	"multiply": func(value, operand float64) float64 { return value * operand },
	"at least": math.Max,
	"at most":  math.Min,
	"is missing": func(value, _ float64) float64 {
		return number.Bool(math.IsNaN(value)).Float64()
	},
}

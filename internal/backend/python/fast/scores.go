package fast

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// tolerance is half of what the manual promises.
const tolerance = 5e-6

// Scores are those of some rows, from the engine or from Python.
type Scores struct {
	// values has width for each row: probabilities, or what a regressor predicts.
	values []float64
	width  int
	// classes is nil for a regressor.
	classes []int
	unsure  []bool
}

func (s *Scores) row(i int) []float64 { return s.values[i*s.width:][:s.width] }

// Unsure lists the rows that Python has to score.
func (s *Scores) Unsure() (rows []int) {
	for row, isUnsure := range s.unsure {
		if isUnsure {
			rows = append(rows, row)
		}
	}
	return rows
}

// Replace takes Python's scores of those rows.
func (s *Scores) Replace(rows []int, python *Scores) {
	for i, row := range rows {
		copy(s.row(row), python.row(i))
		if s.classes != nil {
			s.classes[row] = python.classes[i]
		}
	}
}

// Compare takes Python's scores of the given rows, or else of all.
func (s *Scores) Compare(python *Scores, rows ...int) error {
	if rows == nil {
		rows = counting[int](len(s.unsure))
	}
	for i, row := range rows {
		if s.unsure[row] {
			continue
		}
		for at, theirs := range python.row(i) {
			if ours := s.row(row)[at]; !(math.Abs(ours-theirs) <= tolerance*max(1, math.Abs(theirs))) {
				return fmt.Errorf("it has scored a row as %v, and Python as %v", ours, theirs)
			}
		}
		if s.classes != nil && s.classes[row] != python.classes[i] {
			return errors.New("it has given a row another class than Python")
		}
	}
	return nil
}

// outputs is the form in which Python answers.
type outputs struct {
	classes table.Array
	classAt map[string]int
	// scoresName is the output that has numbers, if any does. It has width for each row.
	scoresName string
	width      int
	isNarrow   bool
}

const predictionName = "prediction"

func (o *outputs) isClassifier() bool { return o.classes.Len > 0 }

func learnOutputs(answer, classes []byte) (o outputs, err error) {
	listed, err := readBatch(classes)
	if err != nil {
		return o, err
	}
	o.classes = listed.Columns[0]
	o.classAt = map[string]int{}
	o.width = o.classes.Len
	for at := range o.classes.Len {
		o.classAt[string(table.AppendText(nil, &o.classes, at))] = at
	}
	batch, err := readBatch(answer)
	if err != nil || o.isClassifier() && len(batch.Columns) == 1 {
		return o, err
	}
	scores := &batch.Columns[len(batch.Columns)-1]
	o.scoresName = scores.Field.Name
	o.width = len(number.AppendFloats(nil, scores, 0))
	o.isNarrow = tensors.FromArray("", scores).Type == model.Float32
	return o, nil
}

// Read takes Python's outputs.
func (o *outputs) Read(stream []byte) (*Scores, error) {
	batch, err := readBatch(stream)
	if err != nil {
		return nil, err
	}
	s := &Scores{}
	for row := range batch.Rows {
		if o.scoresName != "" {
			s.width = o.width
			s.values = number.AppendFloats(s.values, &batch.Columns[len(batch.Columns)-1], row)
		}
		if !o.isClassifier() {
			continue
		}
		class, isKnown := o.classAt[string(table.AppendText(nil, &batch.Columns[0], row))]
		if !isKnown {
			return nil, errors.New("it predicts other things than one class for each row")
		}
		s.classes = append(s.classes, class)
	}
	if len(s.values) != batch.Rows*s.width {
		return nil, errors.New("its rows have different numbers of scores")
	}
	return s, nil
}

// Tensors are the outputs that Python would have given.
func (o *outputs) Tensors(s *Scores) (outputs []model.Tensor, err error) {
	if o.isClassifier() {
		ranges := make([]table.Range, len(s.classes))
		for row, class := range s.classes {
			ranges[row] = table.Range{From: class, To: class + 1}
		}
		labels, err := table.Batch{Columns: []table.Array{o.classes}}.Repeat(ranges, table.MaxBytes)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, tensors.FromArray(predictionName, &labels.Columns[0]))
	}
	if o.scoresName != "" {
		outputs = append(outputs, o.numbers(s))
	}
	return outputs, nil
}

func (o *outputs) numbers(s *Scores) model.Tensor {
	shape := []int{len(s.unsure)}
	if o.width > 1 {
		shape = append(shape, o.width)
	}
	t := model.NewTensor(o.scoresName, s.values, shape...)
	if o.isNarrow {
		narrow := make([]float32, len(s.values))
		for i, value := range s.values {
			narrow[i] = float32(value)
			s.values[i] = float64(narrow[i])
		}
		// A classifier's probabilities are declared wide.
		if !o.isClassifier() {
			t = model.NewTensor(o.scoresName, narrow, shape...)
		}
	}
	if slices.ContainsFunc(s.values, math.IsNaN) {
		for _, value := range s.values {
			t.Valid = append(t.Valid, !math.IsNaN(value))
		}
	}
	return t
}

// Sample spreads up to so many rows over those that it is sure of.
func (s *Scores) Sample(count int) (rows []int) {
	step := max(1, len(s.unsure)/count)
	for row := 0; row < len(s.unsure); row++ {
		if !s.unsure[row] {
			rows = append(rows, row)
			row += step - 1
		}
	}
	return rows
}

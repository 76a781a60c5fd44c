// Package fast runs the steps of a Python model that the host has written out: the common transformers in
// front, and the trees or weights at the end. Each is made only if it agrees with Python on made-up rows.
package fast

import (
	"errors"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

// Matrix is the numbers that a last step sees. What a row does not list is zero.
type Matrix struct {
	// Row i has the values from starts[i] up to starts[i+1]. Of two for one feature, the first is zero.
	starts   []int32
	features []int32
	values   []float64
	// isSparse says that the last step would get a sparse matrix, and dropsZeros that this would lack all zeros.
	isSparse, dropsZeros bool
	// unsure marks the rows that only Python can score.
	unsure []bool
}

// Rows is their number.
func (m *Matrix) Rows() int { return len(m.unsure) }

// IsSure reports whether the matrix has every row.
func (m *Matrix) IsSure() bool { return !slices.Contains(m.unsure, true) }

func (m *Matrix) row(i int) (features []int32, values []float64) {
	return m.features[m.starts[i]:m.starts[i+1]], m.values[m.starts[i]:m.starts[i+1]]
}

var errDamaged = errors.New("the Python process has sent a damaged table")

func readBatch(stream []byte) (table.Batch, error) {
	parsed, err := ipc.ParseOwn(stream)
	if err != nil {
		return table.Batch{}, err
	}
	if len(parsed.Batches) == 0 {
		return table.EmptyBatch(parsed.Schema.Fields), nil
	}
	return table.Concat(parsed.Batches, parsed.Schema.Fields)
}

// ReadMatrix takes the host's table: lists of values and, unless each has all of the width, of their features.
func ReadMatrix(stream []byte, width int) (*Matrix, error) {
	batch, err := readBatch(stream)
	if err != nil {
		return nil, err
	}
	lists := &batch.Columns[0]
	m := &Matrix{
		starts: view[int32](lists.Offsets, model.Int32),
		values: view[float64](lists.Children[0].Values, model.Float64),
		unsure: make([]bool, batch.Rows),
	}
	for row := range lists.Unmarked(0, batch.Rows) {
		m.unsure[row] = true
	}
	if len(batch.Columns) == 1 {
		m.features = slices.Repeat(counting[int32](width), len(m.values)/width)
		return m, nil
	}
	m.features = view[int32](batch.Columns[1].Children[0].Values, model.Int32)
	m.isSparse = batch.Columns[1].Field.Name == "stored"
	if len(m.features) < int(m.starts[batch.Rows]) {
		return nil, errDamaged
	}
	return m, nil
}

func view[T model.Element](data []byte, dataType model.DataType) []T {
	return model.Values[T](model.Tensor{Type: dataType, Data: data})
}

func counting[T int | int32](count int) []T {
	numbers := make([]T, count)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return numbers
}

// markUnsure finds the values that a library may refuse, or take for zero.
func (m *Matrix) markUnsure(takesGaps bool) {
	const least = 1e-30
	for row := range m.unsure {
		_, values := m.row(row)
		for _, value := range values {
			size := math.Abs(value)
			isUsual := size < math.MaxFloat32 && (size > least || size == 0)
			if !isUsual && (!takesGaps || !math.IsNaN(value)) {
				m.unsure[row] = true
			}
		}
	}
}

// blockValues bounds a block of whole rows, so that it stays in the processor's cache.
const blockValues = 1 << 17

// inBlocks gives the rows with all their features. absent stands for what a sparse matrix lacks.
func inBlocks[T float32 | float64](m *Matrix, width int, absent T, visit func(rows []T)) {
	const fewest = 128
	count := min(m.Rows(), max(blockValues/width, min(fewest, max(1, 64*blockValues/width))))
	if count > fewest {
		count = min(m.Rows(), (count+fewest-1)/fewest*fewest)
	}
	if !m.isSparse {
		absent = 0
	}
	block := slices.Repeat([]T{absent}, count*width)
	for first := 0; first < m.Rows(); first += count {
		rows := min(count, m.Rows()-first)
		for i := range rows {
			features, values := m.row(first + i)
			for at, feature := range features {
				if values[at] != 0 || !m.dropsZeros {
					block[i*width+int(feature)] = T(values[at])
				}
			}
		}
		visit(block[:rows*width])
		for i := range rows {
			features, _ := m.row(first + i)
			for _, feature := range features {
				block[i*width+int(feature)] = absent
			}
		}
	}
}

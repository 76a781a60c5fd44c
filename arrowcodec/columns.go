package arrowcodec

import (
	"fmt"
	"sync"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// ownColumns builds the columns that a result adds to the kept ones: the
// outputs, the row numbers of a decoupled model, and the errors.
type ownColumns struct {
	message *Message
	outputs []output

	// arrays holds those of all batches, and keeps its memory from use to use.
	arrays []table.Array
	// own is the part of arrays for the batch that is being built.
	own []table.Array
	// pieces has the values of each output of type Arrow, until they are joined.
	pieces []table.Pieces
	// repeats has the input row of each result row of a decoupled model.
	repeats []table.Range

	batches []table.Batch
	columns []table.Array
}

var ownColumnsPool = sync.Pool{New: func() any { return new(ownColumns) }}

func (w *ownColumns) release() {
	w.message = nil
	clear(w.columns)
	ownColumnsPool.Put(w)
}

// build gives a batch of the result for each batch of the message.
func (w *ownColumns) build(m *Message, shape *resultShape, answers []Answer) ([]table.Batch, error) {
	outputs := shape.outputs
	keptCount := len(shape.kept)
	ownCount := len(shape.schema.Fields) - keptCount
	width := keptCount + ownCount
	w.message = m
	w.outputs = outputs
	w.arrays = table.Resize(w.arrays, len(m.picked)*ownCount)
	w.columns = table.Resize(w.columns, len(m.picked)*width)
	w.batches = w.batches[:0]
	w.pieces = table.Resize(w.pieces, len(outputs))

	first := 0
	for i := range m.picked {
		rows := m.picked[i].Rows
		w.own = w.arrays[i*ownCount:][:ownCount]
		answers = w.fill(answers, first, first+rows)
		if err := w.joinArrays(); err != nil {
			return nil, err
		}
		columns := w.columns[i*width:][:width:width]
		for c, at := range shape.kept {
			columns[c] = m.picked[i].Kept[at]
		}
		kept := table.Batch{Rows: rows, Columns: columns[:keptCount]}
		if m.codec.spec.Decoupled {
			var err error
			kept, err = kept.Repeat(w.repeats, m.codec.maxTensorBytes())
			if err != nil {
				return nil, fmt.Errorf("repeating the kept columns for each answer: %w", err)
			}
		}
		copy(columns, kept.Columns)
		copy(columns[keptCount:], w.own)
		w.batches = append(w.batches, table.Batch{Rows: kept.Rows, Columns: columns})
		first += rows
	}
	return w.batches, nil
}

// fill builds w.own for the rows from..to, and returns the answers still needed.
func (w *ownColumns) fill(answers []Answer, from, to int) []Answer {
	m := w.message
	w.repeats = w.repeats[:0]
	for i, out := range w.outputs {
		w.own[i].Reset(out.field)
	}
	w.own[len(w.outputs)].Reset(rowField)
	reasons := &w.own[len(w.own)-1]
	reasons.Reset(errorField)

	for row := from; row < to; {
		if m.hasFailed(row) {
			w.appendScores(nil, nil, 0, row, 1)
			w.appendRowNumber(row, from)
			reasons.AppendBytes([]byte(m.reasons[row]))
			row++
			continue
		}
		for answers[0].To <= row {
			answers = answers[1:]
		}
		answer := answers[0]
		at := answer.At + row - answer.From
		if m.codec.spec.Decoupled {
			for _, given := range answer.Scores.answers[at] {
				w.appendScores(given, nil, 0, row, 1)
				w.appendRowNumber(row, from)
				reasons.AppendNulls(1)
			}
			row++
			continue
		}
		rows := m.nextFailed(row, min(answer.To, to)) - row
		w.appendScores(answer.Scores.tensors, answer.Scores.arrays, at, row, rows)
		reasons.AppendNulls(rows)
		row += rows
	}
	return answers
}

func (w *ownColumns) appendRowNumber(row, batchStart int) {
	if w.message.codec.spec.Decoupled {
		w.own[len(w.outputs)].AppendFixed(le.AppendUint64(nil, uint64(row)))
		w.repeats = append(w.repeats, table.Range{From: row - batchStart, To: row - batchStart + 1})
	}
}

// appendScores appends count rows of the tensors, from at on, for the message's
// rows from row on. An output without a tensor is null.
func (w *ownColumns) appendScores(given []model.Tensor, arrays []*table.Array, at, row, count int) {
	for i, out := range w.outputs {
		switch a := &w.own[i]; {
		case isArrow(out) && arrays == nil:
			w.pieces[i].Add(nil, 0, count)
		case isArrow(out):
			w.pieces[i].Add(arrays[i], at, at+count)
		case given == nil || given[i].Type == 0:
			a.AppendNulls(count)
		case out.trimTo == nil:
			tensors.Append(a, &given[i], given[i].Shape[1:], at, count)
		default:
			shape := given[i].Shape[1:]
			for n := range count {
				length := w.message.unpadded(out.trimTo, row+n)
				tensors.Append(&a.Children[0], &given[i], shape[1:], (at+n)*shape[0], min(length, shape[0]))
				a.EndList()
			}
		}
	}
}

package arrowcodec

import (
	"fmt"
	"sync"

	"github.com/volley-inference/volley/internal/table"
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
func (w *ownColumns) build(m *Message, outputs []output, answers []Answer) ([]table.Batch, error) {
	keptCount := m.Kept()
	ownCount := m.codec.ownCount(outputs)
	width := keptCount + ownCount
	w.message = m
	w.outputs = outputs
	w.arrays = resize(w.arrays, len(m.batchRows)*ownCount)
	w.columns = resize(w.columns, len(m.batchRows)*width)
	w.batches = w.batches[:0]

	first := 0
	for i, rows := range m.batchRows {
		w.own = w.arrays[i*ownCount:][:ownCount]
		answers = w.fill(answers, first, first+rows)
		kept := table.Batch{Rows: rows, Columns: m.kept[i*keptCount:][:keptCount]}
		if m.codec.decoupled {
			var err error
			kept, err = kept.Repeat(w.repeats, m.codec.maxTensorBytes())
			if err != nil {
				return nil, fmt.Errorf("repeating the kept columns for each answer: %w", err)
			}
		}
		columns := w.columns[i*width:][:width:width]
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
			w.appendScores(nil, 0, row, 1)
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
		if m.codec.decoupled {
			for _, tensors := range answer.Scores.answers[at] {
				w.appendScores(tensors, 0, row, 1)
				w.appendRowNumber(row, from)
				reasons.AppendNulls(1)
			}
			row++
			continue
		}
		rows := m.nextFailed(row, min(answer.To, to)) - row
		w.appendScores(answer.Scores.tensors, at, row, rows)
		reasons.AppendNulls(rows)
		row += rows
	}
	return answers
}

func (w *ownColumns) appendRowNumber(row, batchStart int) {
	if w.message.codec.decoupled {
		w.own[len(w.outputs)].AppendFixed(le.AppendUint64(nil, uint64(row)))
		w.repeats = append(w.repeats, table.Range{From: row - batchStart, To: row - batchStart + 1})
	}
}

// appendScores appends count rows of the tensors, from at on, for the message's
// rows from row on. An output without a tensor is null.
func (w *ownColumns) appendScores(tensors []model.Tensor, at, row, count int) {
	for i, out := range w.outputs {
		switch a := &w.own[i]; {
		case tensors == nil || tensors[i].Type == 0:
			a.AppendNulls(count)
		case out.trimTo == nil || w.message.tensors[out.trimTo.index].unpadded == nil:
			appendValues(a, &tensors[i], tensors[i].Shape[1:], at, count)
		default:
			shape := tensors[i].Shape[1:]
			for n, length := range w.message.tensors[out.trimTo.index].unpadded[row : row+count] {
				appendValues(&a.Children[0], &tensors[i], shape[1:], (at+n)*shape[0], min(length, shape[0]))
				a.EndList()
			}
		}
	}
}

// appendValues appends count items of t, each of the given shape, from item first on.
func appendValues(a *table.Array, t *model.Tensor, shape []int, first, count int) {
	size := t.Type.Size()
	if a.Field.Kind != table.List && size > 0 && t.Valid == nil && t.Type != model.BFloat16 {
		a.AppendFixed(t.Data[first*size : (first+count)*size])
		return
	}
	for i := first; i < first+count; i++ {
		switch {
		case a.Field.Kind == table.List:
			appendValues(&a.Children[0], t, shape[1:], i*shape[0], shape[0])
			a.EndList()
		case t.Valid != nil && !t.Valid[i]:
			a.AppendNulls(1)
		case size == 0:
			a.AppendBytes(t.Bytes(i))
		case t.Type == model.BFloat16:
			a.AppendFixed([]byte{0, 0, t.Data[2*i], t.Data[2*i+1]})
		default:
			a.AppendFixed(t.Data[i*size:][:size])
		}
	}
}

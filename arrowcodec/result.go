package arrowcodec

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/model"
)

// Answer says that a message's rows From..To were the rows of a batch from At
// on, and what that batch scored.
type Answer struct {
	From, To, At int
	Scores       *Scores
}

var errorField = arrowipc.NewField(wire.ErrorColumn, arrowipc.Utf8)

var rowField = &arrowipc.Field{
	Name: wire.RowColumn, Kind: arrowipc.Int, Width: 8, Signed: true, Metadata: []arrowipc.KeyValue{{Key: wire.RowKey, Value: "input"}},
}

// resultSchema is the start of a result, as last written for a plan.
type resultSchema struct {
	metadata []arrowipc.KeyValue
	outputs  int
	data     []byte
}

type resultWriter struct {
	ipc     arrowipc.Writer
	message *Message
	outputs []output
	// own holds the outputs, the row numbers if there are any, and the errors.
	own     []arrowipc.Array
	columns []arrowipc.Array
	// repeats has the input row of each result row of a decoupled model.
	repeats []arrowipc.Range
}

var resultWriters = sync.Pool{New: func() any { return new(resultWriter) }}

// Result writes the message's result as an IPC stream. Every row that has not
// failed must be in exactly one of the answers, which it sorts. It may fail more
// rows, so the dead letter is taken after it.
func (m *Message) Result(answers []Answer) ([]byte, error) {
	w := resultWriters.Get().(*resultWriter)
	defer resultWriters.Put(w)
	w.message, w.outputs = m, m.codec.currentOutputs()
	defer func() { w.message = nil; clear(w.columns) }()
	if len(w.outputs) > 0 && w.outputs[0].learnt {
		m.dropClashes(w.outputs)
	}
	if m.reasonBytes > maxErrorColumn {
		return nil, fmt.Errorf("%s; these errors are past the %d MiB that a result may hold", m.firstReason(), maxErrorColumn>>20)
	}
	slices.SortFunc(answers, func(a, b Answer) int { return cmp.Compare(a.From, b.From) })

	data := slices.Clip(m.resultSchema(w.outputs))
	first, keptCount := 0, len(m.plan.kept)
	for i, rows := range m.batchRows {
		answers = w.fill(answers, first, first+rows)
		kept := arrowipc.Batch{Rows: rows, Columns: m.kept[i*keptCount:][:keptCount]}
		if m.codec.decoupled {
			var err error
			if kept, err = kept.Repeat(w.repeats, 2*m.codec.config.MaxMessageBytes); err != nil {
				return nil, fmt.Errorf("repeating the kept columns for each answer: %w", err)
			}
		}
		w.columns = append(append(w.columns[:0], kept.Columns...), w.own...)
		data = w.ipc.AppendBatch(data, arrowipc.Batch{Rows: kept.Rows, Columns: w.columns})
		first += rows
	}
	return w.ipc.AppendEnd(data), nil
}

// dropClashes does for a message that was bound before the outputs were known
// what binding does for those after.
func (m *Message) dropClashes(outputs []output) {
	for c := len(m.plan.kept) - 1; c >= 0; c-- {
		err := clash(m.plan.kept[c].name, outputs)
		if err == nil {
			continue
		}
		m.Fail(0, m.rows, err.Error())
		for batch := len(m.batchRows) - 1; batch >= 0; batch-- {
			at := batch*len(m.plan.kept) + c
			m.kept = slices.Delete(m.kept, at, at+1)
		}
		m.plan = &plan{kept: slices.Delete(slices.Clone(m.plan.kept), c, c+1)}
	}
}

// Kept is the number of columns, at the start of the result, that come from the input.
func (m *Message) Kept() int { return len(m.plan.kept) }

func (m *Message) resultSchema(outputs []output) []byte {
	schema := m.plan.resultSchema.Load()
	if schema == nil || schema.outputs != len(outputs) || !slices.Equal(schema.metadata, m.metadata) {
		schema = &resultSchema{m.metadata, len(outputs), arrowipc.AppendSchema(nil, m.codec.resultFields(m.plan.kept, outputs), m.metadata)}
		m.plan.resultSchema.Store(schema)
	}
	return schema.data
}

func (c *Codec) resultFields(kept []*column, outputs []output) []*arrowipc.Field {
	var fields []*arrowipc.Field
	for _, column := range kept {
		fields = append(fields, column.field)
	}
	for _, out := range outputs {
		fields = append(fields, out.field)
	}
	if c.decoupled {
		fields = append(fields, rowField)
	}
	return append(fields, errorField)
}

// fill builds w.own for the rows from..to, and returns the answers still needed.
func (w *resultWriter) fill(answers []Answer, from, to int) []Answer {
	m, count := w.message, len(w.outputs)+1
	if m.codec.decoupled {
		count++
	}
	w.own, w.repeats = resize(w.own, count), w.repeats[:0]
	for i, out := range w.outputs {
		w.own[i].Reset(out.field)
	}
	w.own[len(w.outputs)].Reset(rowField)
	reasons := &w.own[count-1]
	reasons.Reset(errorField)

	for row := from; row < to; {
		if m.hasFailed(row) {
			w.appendScores(nil, 0, row, 1)
			w.appendRowNumber(row, from)
			reasons.AppendBytes([]byte(m.reasons[row]))
			row++
			continue
		}
		answer := answers[0]
		at, rows := answer.At+row-answer.From, min(answer.To, to)-row
		if m.codec.decoupled {
			rows = 1
			for _, tensors := range answer.Scores.answers[at] {
				w.appendScores(tensors, 0, row, 1)
				w.appendRowNumber(row, from)
				reasons.AppendNulls(1)
			}
		} else {
			w.appendScores(answer.Scores.tensors, at, row, rows)
			reasons.AppendNulls(rows)
		}
		if row += rows; row == answer.To {
			answers = answers[1:]
		}
	}
	return answers
}

func (w *resultWriter) appendRowNumber(row, batchStart int) {
	if w.message.codec.decoupled {
		w.own[len(w.outputs)].AppendFixed(le.AppendUint64(nil, uint64(row)))
		w.repeats = append(w.repeats, arrowipc.Range{From: row - batchStart, To: row - batchStart + 1})
	}
}

// appendScores appends count rows of the tensors, from at on, for the message's
// rows from row on. An output without a tensor is null.
func (w *resultWriter) appendScores(tensors []model.Tensor, at, row, count int) {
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
func appendValues(a *arrowipc.Array, t *model.Tensor, shape []int, first, count int) {
	size := t.Type.Size()
	if a.Field.Kind != arrowipc.List && size > 0 && t.Valid == nil && t.Type != model.BFloat16 {
		a.AppendFixed(t.Data[first*size : (first+count)*size])
		return
	}
	for i := first; i < first+count; i++ {
		switch {
		case a.Field.Kind == arrowipc.List:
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

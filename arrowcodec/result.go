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

// resultSchema is the start of a result, as last written for a plan.
type resultSchema struct {
	metadata []arrowipc.KeyValue
	data     []byte
}

type resultWriter struct {
	ipc arrowipc.Writer
	// own holds the outputs and then the error column.
	own     []arrowipc.Array
	columns []arrowipc.Array
}

var resultWriters = sync.Pool{New: func() any { return new(resultWriter) }}

// Result writes the message's result as an IPC stream. Every row that has not
// failed must be in exactly one of the answers, which it sorts.
func (m *Message) Result(answers []Answer) ([]byte, error) {
	if m.reasonBytes > maxErrorColumn {
		return nil, fmt.Errorf("%s; these errors are past the %d MiB that a result may hold", m.firstReason(), maxErrorColumn>>20)
	}
	slices.SortFunc(answers, func(a, b Answer) int { return cmp.Compare(a.From, b.From) })
	w := resultWriters.Get().(*resultWriter)
	defer resultWriters.Put(w)

	data := slices.Clip(m.resultSchema())
	first, keptCount := 0, len(m.plan.kept)
	for i, rows := range m.batchRows {
		answers = w.fill(m, answers, first, first+rows)
		w.columns = append(append(w.columns[:0], m.kept[i*keptCount:][:keptCount]...), w.own...)
		data = w.ipc.AppendBatch(data, arrowipc.Batch{Rows: rows, Columns: w.columns})
		first += rows
	}
	clear(w.columns)
	return w.ipc.AppendEnd(data), nil
}

// Kept is the number of columns, at the start of the result, that come from the input.
func (m *Message) Kept() int { return len(m.plan.kept) }

func (m *Message) resultSchema() []byte {
	schema := m.plan.resultSchema.Load()
	if schema == nil || !slices.Equal(schema.metadata, m.metadata) {
		schema = &resultSchema{m.metadata, arrowipc.AppendSchema(nil, m.codec.resultFields(m.plan), m.metadata)}
		m.plan.resultSchema.Store(schema)
	}
	return schema.data
}

func (c *Codec) resultFields(p *plan) []*arrowipc.Field {
	var fields []*arrowipc.Field
	for _, kept := range p.kept {
		fields = append(fields, kept.field)
	}
	for _, out := range c.outputs {
		fields = append(fields, out.field)
	}
	return append(fields, errorField)
}

// fill builds w.own for the rows from..to, and returns the answers still needed.
func (w *resultWriter) fill(m *Message, answers []Answer, from, to int) []Answer {
	w.own = resize(w.own, len(m.codec.outputs)+1)
	outputs, reasons := w.own[:len(w.own)-1], &w.own[len(w.own)-1]
	for i, out := range m.codec.outputs {
		outputs[i].Reset(out.field)
	}
	reasons.Reset(errorField)

	for row := from; row < to; {
		if m.hasFailed(row) {
			for i := range outputs {
				outputs[i].AppendNulls(1)
			}
			reasons.AppendBytes([]byte(m.reasons[row]))
			row++
			continue
		}
		answer := answers[0]
		count := min(answer.To, to) - row
		for i := range outputs {
			t := &answer.Scores.tensors[i]
			appendValues(&outputs[i], t, t.Shape[1:], answer.At+row-answer.From, count)
		}
		reasons.AppendNulls(count)
		if row += count; row == answer.To {
			answers = answers[1:]
		}
	}
	return answers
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

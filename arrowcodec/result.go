package arrowcodec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/result"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Answer says that a message's rows From..To were the rows of a batch from At
// on, and what that batch scored.
type Answer struct {
	From, To, At int
	Scores       *Scores
}

var errorField = table.NewField(wire.ErrorColumn, table.Utf8)

var rowField = &table.Field{
	Name:     wire.RowColumn,
	Kind:     table.Int,
	Width:    8,
	Signed:   true,
	Metadata: []table.KeyValue{{Key: wire.RowKey, Value: "input"}},
}

// Result writes the message's result as an IPC stream. Every row that has not
// failed must be in exactly one of the answers, which it sorts. It may fail more
// rows, so the dead letter is taken after it.
func (m *Message) Result(answers []Answer) ([]byte, error) {
	var t result.Table
	if err := m.fillResult(&t, answers); err != nil {
		return nil, err
	}
	return ipc.Encode(&t.Table), nil
}

// fillResult is Result for Volley's own outputs, which take a table.
// The table is valid until the Message is released.
func (m *Message) fillResult(t *result.Table, answers []Answer) error {
	outputs := m.codec.currentOutputs()
	if len(outputs) > 0 && outputs[0].learnt {
		m.dropClashes(outputs)
		for i := range answers {
			m.widenAnswer(&answers[i], outputs)
		}
	}
	if m.unknown != nil {
		m.codec.addUnknown(m.unknown)
	}
	for _, answer := range answers {
		m.failAsTheModelSays(answer)
	}
	if m.reasonBytes > maxErrorColumn {
		failures := m.failures()
		return fmt.Errorf("%s; these errors are past the %d MiB that a result may hold",
			failures.Reason(), maxErrorColumn>>20)
	}
	slices.SortFunc(answers, func(a, b Answer) int { return cmp.Compare(a.From, b.From) })
	if m.own == nil {
		m.own = ownColumnsPool.Get().(*ownColumns)
	}
	batches, err := m.own.build(m, outputs, answers)
	*t = result.Table{Kept: m.Kept(), Unknown: m.unknown, StandIns: m.standIns}
	t.Table = table.Table{Schema: m.resultSchema(outputs), Metadata: m.metadata, Batches: batches}
	return err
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

// resultSchema is made once for a plan, and again if the outputs are learnt or widen.
func (m *Message) resultSchema(outputs []output) *table.Schema {
	schema := m.plan.resultSchema.Load()
	isFieldOf := func(f *table.Field, o output) bool { return f == o.field }
	if schema == nil || len(schema.Fields) != m.Kept()+m.codec.ownCount(outputs) ||
		!slices.EqualFunc(schema.Fields[m.Kept():][:len(outputs)], outputs, isFieldOf) {
		schema = &table.Schema{Fields: m.codec.resultFields(m.plan.kept, outputs)}
		m.plan.resultSchema.Store(schema)
	}
	return schema
}

// ownCount is the number of a result's columns that are not kept ones.
func (c *Codec) ownCount(outputs []output) int {
	if c.decoupled {
		return len(outputs) + 2
	}
	return len(outputs) + 1
}

func (c *Codec) resultFields(kept []*column, outputs []output) []*table.Field {
	var fields []*table.Field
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

package arrowcodec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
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

// Result fills a table that is valid until the Message is released. Every row that has not failed must
// be in exactly one of the answers, which it sorts. It may fail more rows.
func (m *Message) Result(t *result.Table, answers []Answer) error {
	outputs := m.codec.currentOutputs()
	shape := m.codec.resultShape(m.table, outputs)
	if len(outputs) > 0 && outputs[0].learnt {
		// They may not have been known when the message came.
		m.failClashes(shape)
		for i := range answers {
			m.widenAnswer(&answers[i], outputs)
		}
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
	batches, err := m.own.build(m, shape, answers)
	*t = result.Table{Kept: len(shape.kept), Counts: m.counts, Given: m}
	t.Table = table.Table{Schema: shape.schema, Metadata: m.metadata, Batches: batches}
	return err
}

// resultShape is the columns of the results of one schema.
type resultShape struct {
	outputs []output
	schema  *table.Schema
	// kept has the places of the picked columns that are in it. Any other has an output's name, and is among
	// the clashes.
	kept    []int
	clashes []error
	// marks are the names that follow the kept ones, as a JSON object would have them.
	marks [][]byte
}

// resultShape is made once for a schema, and again if the outputs are learnt or widen.
func (c *Codec) resultShape(b *boundTable, outputs []output) *resultShape {
	shape := b.result.Load()
	if shape == nil || len(shape.outputs) != len(outputs) || len(outputs) > 0 && &shape.outputs[0] != &outputs[0] {
		shape = c.newResultShape(&b.layout.Columns, outputs)
		b.result.Store(shape)
	}
	return shape
}

func (p *Plan) newResultShape(picked *pick.Columns, outputs []output) *resultShape {
	shape := &resultShape{outputs: outputs, schema: &table.Schema{}}
	var own []*table.Field
	for _, out := range outputs {
		own = append(own, out.field)
	}
	if p.spec.Decoupled {
		own = append(own, rowField)
	}
	for _, f := range own {
		shape.marks = append(shape.marks, append(table.AppendJSONString(nil, []byte(f.Name)), ':'))
	}
	for at, f := range picked.Kept {
		if i := slices.Index(table.Names(own), f.Name); i >= 0 {
			shape.clashes = append(shape.clashes, errClash(own[i]))
			continue
		}
		shape.kept = append(shape.kept, at)
		shape.schema.Fields = append(shape.schema.Fields, p.withGaps(withoutInt96(f), picked.Features))
	}
	shape.schema.Fields = slices.Concat(shape.schema.Fields, own, []*table.Field{errorField})
	return shape
}

func errClash(own *table.Field) error {
	if own == rowField {
		return fmt.Errorf("column %q clashes with the one that a decoupled model's result has; leave it out with %s",
			own.Name, setting.Keep)
	}
	return fmt.Errorf("column %q clashes with the model's output; "+
		"give the output another name with %s %s=NEW, or leave the column out with %s",
		own.Name, setting.Rename, own.Meta(wire.OutputKey), setting.Keep)
}

// withoutInt96 drops a mark that a result's own file would not bear out.
func withoutInt96(kept *table.Field) *table.Field {
	if kept.Meta(wire.Int96Key) == "" {
		return kept
	}
	plain := *kept
	isMark := func(entry table.KeyValue) bool { return entry.Key == wire.Int96Key }
	plain.Metadata = slices.DeleteFunc(slices.Clone(kept.Metadata), isMark)
	return &plain
}

// withGaps tells a store which cells of a kept feature were nulls to the model.
func (p *Plan) withGaps(kept *table.Field, features []*table.Field) *table.Field {
	at := slices.Index(features, kept)
	if at < 0 || at >= len(p.features) || !cells.Untyped(kept) {
		return kept
	}
	marked := *kept
	marked.IsFeature = true
	marked.Words = p.features[at].Words
	return &marked
}

// failClashes fails the rows that keep a name of the result's own.
func (m *Message) failClashes(shape *resultShape) {
	if len(shape.clashes) > 0 {
		m.Fail(0, m.rows, summarize(shape.clashes, maxProblemsInRow, "; "))
	}
	for _, at := range shape.kept {
		if !m.table.layout.Kept[at].Is(table.Objects) {
			continue
		}
		// JSON comes as one batch.
		objects := &m.picked[0].Kept[at]
		for i, mark := range shape.marks {
			if bytes.Contains(objects.Values, mark) {
				*objects = m.withoutKey(objects, shape.schema.Fields[len(shape.kept)+i])
			}
		}
	}
}

func (m *Message) withoutKey(objects *table.Array, own *table.Field) (rest table.Array) {
	rest.Reset(objects.Field)
	var row jsonl.Row
	for at := range objects.Len {
		row.Scan(objects.Bytes(at))
		var members [][]byte
		for _, member := range row.Members {
			if string(member.Key) == own.Name {
				m.Fail(at, at+1, errClash(own).Error())
			} else {
				members = append(members,
					slices.Concat(table.AppendJSONString(nil, member.Key), []byte(":"), member.Value))
			}
		}
		rest.AppendBytes(fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))))
	}
	return rest
}

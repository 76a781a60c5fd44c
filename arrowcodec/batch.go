package arrowcodec

import (
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

// Batch joins rows of messages into the tensors of one call. The zero value is
// empty. It is for one goroutine, and keeps its memory from call to call.
type Batch struct {
	tensors []model.Tensor
	rows    int
	// isView says that the tensors point into a message.
	isView bool
	// columns has those of a typed data frame, which Tensors writes.
	columns []batchColumn
}

type batchColumn struct {
	field  *table.Field
	pieces table.Pieces
}

// Reset empties the batch, and ends the life of its tensors.
func (b *Batch) Reset() { b.rows = 0 }

// Add copies the rows from..to, none of which has failed. All rows of a batch
// come from one Codec, and have one Shape. Those of a typed data frame are only
// copied by Tensors, and their Message must not be released before that.
func (b *Batch) Add(m *Message, from, to int) {
	if b.rows == 0 {
		b.start(m, from)
	}
	b.rows += to - from
	for i, in := range m.plan.inputs {
		t, e := &b.tensors[i], &m.tensors[in.index]
		t.Shape[0] = b.rows
		if in.typed != nil {
			b.addColumn(i, e, from, to)
			continue
		}
		start, end := e.values(in, from, to)
		if in.Sparse {
			for _, next := range e.starts[from+1 : to+1] {
				t.Offsets = append(t.Offsets, len(t.Keys)+next-start)
			}
			t.Keys = append(t.Keys, e.keys[start:end]...)
		}
		if e.size > 0 && b.isView {
			t.Data = slices.Clip(e.data[start*e.size : end*e.size])
			continue
		}
		if e.size > 0 {
			t.Data = append(t.Data, e.data[start*e.size:end*e.size]...)
			continue
		}
		for _, text := range e.texts[start:end] {
			t.Data = append(t.Data, text...)
			t.Offsets = append(t.Offsets, len(t.Data))
		}
	}
}

// viewRows is a Batch of only these rows, but copies no numbers. The tensors are valid
// until the Message is released.
func (m *Message) viewRows(from, to int) []model.Tensor {
	b := Batch{isView: true}
	b.Add(m, from, to)
	return b.Tensors()
}

func (b *Batch) addColumn(i int, e *encoded, from, to int) {
	t, c := &b.tensors[i], &b.columns[i]
	if len(t.Data) > 0 {
		// Tensors has written the rows so far, and let go of their messages.
		t.Shape[0] -= to - from
		written, _ := tensors.ToArray(*t)
		c.pieces.Add(written, 0, written.Len)
		t.Shape[0] = b.rows
		t.Data = nil
	}
	c.field = e.field
	c.pieces.Add(e.column, from, to)
}

func (b *Batch) start(m *Message, row int) {
	b.columns = nil
	if isTyped(m.codec.frame) {
		b.columns = make([]batchColumn, len(m.plan.inputs))
	}
	b.tensors = resize(b.tensors, len(m.plan.inputs))
	for i, in := range m.plan.inputs {
		t := &b.tensors[i]
		old := *t
		*t = model.Tensor{
			Name:  in.Name,
			Type:  in.Type,
			Data:  old.Data[:0],
			Shape: append(append(old.Shape[:0], 0), m.tensors[in.index].shape(in, row)...),
		}
		if tensors.IsText(in.Type) || in.Sparse {
			t.Offsets = append(old.Offsets[:0], 0)
		}
		if in.Sparse {
			t.Keys = append(old.Keys, 0)[:0]
		}
	}
}

// Rows is the number of rows added.
func (b *Batch) Rows() int { return b.rows }

// Tensors returns the model's inputs.
func (b *Batch) Tensors() []model.Tensor {
	for i := range b.columns {
		c := &b.columns[i]
		if c.pieces.IsEmpty() {
			continue
		}
		// A column past what Arrow holds leaves the tensor empty, and so fails the call.
		if joined, err := c.pieces.Join(c.field, table.MaxBytes); err == nil {
			b.tensors[i] = tensors.AsArrow(b.tensors[i].Name, joined)
		}
		c.pieces = table.Pieces{}
	}
	return b.tensors
}

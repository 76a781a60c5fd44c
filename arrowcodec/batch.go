package arrowcodec

import (
	"slices"

	"github.com/volley-inference/volley/model"
)

// Batch joins rows of messages into the tensors of one call. The zero value is
// empty. It is for one goroutine, and keeps its memory from call to call.
type Batch struct {
	tensors []model.Tensor
	rows    int
	// isView says that the tensors point into a message.
	isView bool
}

// Reset empties the batch, and ends the life of its tensors.
func (b *Batch) Reset() { b.rows = 0 }

// Add copies the rows from..to, none of which has failed. All rows of a batch
// come from one Codec, and have one Shape.
func (b *Batch) Add(m *Message, from, to int) {
	if b.rows == 0 {
		b.start(m, from)
	}
	b.rows += to - from
	for i, in := range m.plan.inputs {
		t, e := &b.tensors[i], &m.tensors[in.index]
		t.Shape[0] = b.rows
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
	return b.tensors
}

func (b *Batch) start(m *Message, row int) {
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
		if isText(in.Type) || in.Sparse {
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
func (b *Batch) Tensors() []model.Tensor { return b.tensors }

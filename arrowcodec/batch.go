package arrowcodec

import (
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// Batch joins rows of messages into the tensors of one call. The zero value is
// empty. It is for one goroutine, and keeps its memory from call to call.
type Batch struct {
	tensors []model.Tensor
	rows    int
	// isView says that the tensors may point into a message.
	isView bool
	// columns has those of a data frame, until Tensors writes them.
	columns []batchColumn
}

type batchColumn struct {
	field  *table.Field
	pieces table.Pieces
}

// Reset empties the batch, and ends the life of its tensors.
func (b *Batch) Reset() { b.rows = 0 }

// Add takes some rows of one Span. All rows of a batch come from one Codec, and have one Shape.
// Their Message must not be released before the call of Tensors, after which no more can be added.
func (b *Batch) Add(m *Message, from, to int) {
	p, at := m.locate(from)
	p.encoder.add(b, p, at, at+to-from)
	b.rows += to - from
}

// Tensors is a Batch of only some rows of one Span, but copies no numbers. They are valid
// until the Message is released.
func (m *Message) Tensors(from, to int) []model.Tensor {
	b := Batch{isView: true}
	b.Add(m, from, to)
	return b.Tensors()
}

// Tensors returns the model's inputs.
func (b *Batch) Tensors() []model.Tensor {
	for i := range b.columns {
		c := &b.columns[i]
		// A column past what Arrow holds leaves the tensor empty, and so fails the call.
		b.tensors[i] = model.Tensor{Name: c.field.Name, Type: model.Arrow, Shape: []int{b.rows}}
		if joined, err := c.pieces.Join(c.field, table.MaxBytes); err == nil {
			b.tensors[i] = tensors.AsArrow(c.field.Name, joined)
		}
		c.pieces.Reset()
	}
	b.columns = b.columns[:0]
	return b.tensors
}

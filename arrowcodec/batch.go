package arrowcodec

import "github.com/volley-inference/volley/model"

// Batch joins rows of messages into the tensors of one call. The zero value is
// empty. It is for one goroutine, and keeps its memory from call to call.
type Batch struct {
	tensors []model.Tensor
	rows    int
}

// Reset empties the batch, and ends the life of its tensors.
func (b *Batch) Reset() { b.rows = 0 }

// Add copies the rows from..to, none of which has failed. All messages in a
// batch come from one Codec.
func (b *Batch) Add(m *Message, from, to int) {
	if b.rows == 0 {
		b.start(m.codec.inputs)
	}
	b.rows += to - from
	for i, in := range m.codec.inputs {
		t, e := &b.tensors[i], &m.tensors[i]
		t.Shape[0] = b.rows
		if e.size > 0 {
			t.Data = append(t.Data, e.data[from*in.width*e.size:to*in.width*e.size]...)
			continue
		}
		for _, text := range e.texts[from*in.width : to*in.width] {
			t.Data = append(t.Data, text...)
			t.Offsets = append(t.Offsets, len(t.Data))
		}
	}
}

func (b *Batch) start(inputs []*input) {
	b.tensors = resize(b.tensors, len(inputs))
	for i, in := range inputs {
		t := &b.tensors[i]
		t.Name, t.Type, t.Data = in.Name, in.Type, t.Data[:0]
		t.Shape = append(append(t.Shape[:0], 0), in.Shape...)
		if isText(in.Type) {
			t.Offsets = append(t.Offsets[:0], 0)
		}
	}
}

// Rows is the number of rows added.
func (b *Batch) Rows() int { return b.rows }

// Tensors returns the model's inputs.
func (b *Batch) Tensors() []model.Tensor { return b.tensors }

package arrowcodec

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/arrowipc"
)

const (
	// textCost is the memory of a reference to a text value.
	textCost = 24
	// maxPooledBytes keeps a rare large message from staying in the pool.
	maxPooledBytes = 4 << 20
)

// Message is one input message, with its rows encoded for the model. Batches
// may read it concurrently; all else is for one goroutine at a time.
type Message struct {
	codec    *Codec
	plan     *plan
	payload  []byte
	metadata []arrowipc.KeyValue
	rows     int
	size     int

	// kept holds the kept columns of each batch in turn.
	kept      []arrowipc.Array
	batchRows []int
	tensors   []encoded

	// reasons is nil until a row fails, and then has an entry for each row.
	reasons             []string
	failed, reasonBytes int
}

var messages = sync.Pool{New: func() any { return new(Message) }}

func newMessage(c *Codec, p *plan, payload []byte, stream *arrowipc.Stream) (*Message, error) {
	m := messages.Get().(*Message)
	m.codec, m.plan, m.payload, m.metadata = c, p, payload, stream.Metadata
	m.rows, m.size = stream.Rows(), stream.Decompressed
	if p.failure == "" {
		if err := m.makeTensors(); err != nil {
			m.Release()
			return nil, err
		}
	}
	first := 0
	for i := range stream.Batches {
		batch := &stream.Batches[i]
		m.batchRows = append(m.batchRows, batch.Rows)
		for _, c := range p.kept {
			m.kept = append(m.kept, batch.Columns[c.path[0]])
		}
		m.encode(batch, first)
		first += batch.Rows
	}
	return m, nil
}

func (m *Message) makeTensors() error {
	size := 0
	for _, in := range m.codec.inputs {
		if size += m.rows * in.width * in.Type.Size(); isText(in.Type) {
			size += m.rows * in.width * textCost
		}
	}
	// Twice the limit leaves room for narrow columns that feed wide types.
	if limit := 2 * m.codec.config.MaxMessageBytes; size > limit {
		return fmt.Errorf("%w: its %d rows take more than %d MiB as tensors; send fewer in each message",
			arrowipc.ErrTooLarge, m.rows, limit>>20)
	}
	m.size += size
	m.tensors = resize(m.tensors, len(m.codec.inputs))
	for i, in := range m.codec.inputs {
		t, values := &m.tensors[i], m.rows*in.width
		if t.size = in.Type.Size(); t.size == 0 {
			t.texts = make([][]byte, values)
		}
		t.data = resize(t.data, values*t.size)
	}
	return nil
}

// resize keeps what the slice's memory held.
func resize[T any](items []T, length int) []T {
	return slices.Grow(items[:0], length)[:length]
}

func (m *Message) encode(batch *arrowipc.Batch, first int) {
	if c := m.plan.failedBefore; c != nil {
		for i := range batch.Rows {
			if a, j := batch.Columns[c.path[0]].At(i); a != nil {
				m.Fail(first+i, first+i+1, string(a.Bytes(j)[:min(len(a.Bytes(j)), maxReasonBytes)]))
			}
		}
	}
	if m.plan.failure != "" {
		m.Fail(first, first+batch.Rows, m.plan.failure)
		return
	}
	for _, s := range m.plan.sources {
		s.encode(m, batch, first)
	}
}

// Rows is the number of rows in the message.
func (m *Message) Rows() int { return m.rows }

// Size is the memory that the message holds besides its payload, in bytes.
func (m *Message) Size() int { return m.size }

// Span is the rows from From up to To, each of which takes RowBytes as tensors.
// Only rows of one Shape can share a batch.
type Span struct {
	From, To, RowBytes int
	Shape              string
}

// Unfailed yields, in order, the rows that have not failed.
func (m *Message) Unfailed() iter.Seq[Span] { return m.Spans(0, m.rows) }

// Spans is Unfailed for the rows from..to.
func (m *Message) Spans(from, to int) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		if m.failed == m.rows {
			return
		}
		fixed, hasText := m.fixedRowBytes()
		if m.failed == 0 && !hasText {
			yield(Span{From: from, To: to, RowBytes: fixed})
			return
		}
		var span Span
		for row := from; row < to; row++ {
			if m.hasFailed(row) {
				continue
			}
			size := fixed + m.textBytes(row)
			if span.To == row && span.RowBytes == size {
				span.To++
				continue
			}
			if span.To > span.From && !yield(span) {
				return
			}
			span = Span{From: row, To: row + 1, RowBytes: size}
		}
		if span.To > span.From {
			yield(span)
		}
	}
}

func (m *Message) fixedRowBytes() (size int, hasText bool) {
	for _, in := range m.codec.inputs {
		size, hasText = size+in.width*in.Type.Size(), hasText || isText(in.Type)
	}
	return size, hasText
}

// textBytes counts four bytes for each value's length, as servers do.
func (m *Message) textBytes(row int) int {
	size := 0
	for i, in := range m.codec.inputs {
		if isText(in.Type) {
			for _, text := range m.tensors[i].texts[row*in.width:][:in.width] {
				size += 4 + len(text)
			}
		}
	}
	return size
}

// Release frees the message for reuse. No batch may be using it.
func (m *Message) Release() {
	if m.size > maxPooledBytes {
		return
	}
	clear(m.kept)
	for i := range m.tensors {
		m.tensors[i].texts = nil
	}
	*m = Message{kept: m.kept[:0], batchRows: m.batchRows[:0], tensors: m.tensors}
	messages.Put(m)
}

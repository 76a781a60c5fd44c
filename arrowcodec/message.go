package arrowcodec

import (
	"fmt"
	"iter"
	"math"
	"sync"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/model"
)

// These keep a rare large message from staying in the pool.
const maxPooledBytes, maxPooledColumns, maxPooledParts = 4 << 20, 1024, 8

// Message is one table, with its rows encoded for the model. Batches
// may read it concurrently; all else is for one goroutine at a time.
type Message struct {
	codec    *Codec
	table    *boundTable
	metadata []table.KeyValue
	rows     int
	size     int
	// picked has one for each batch of the table.
	picked []pick.Picked
	// spare takes their Features back to the pool.
	spare *[]table.Array
	parts []part
	// places is nil if one part has all rows.
	places []place
	groups grouper

	// reasons is nil until a row fails, and then has an entry for each row.
	reasons             []string
	failed, reasonBytes int
	// counts has the features that have any, and countAt the place of each there, from 1.
	counts  []result.Count
	countAt []int
	// own is nil until the result is made.
	own *ownColumns
}

// place is where a row is encoded.
type place struct{ part, row int32 }

var (
	messages      = sync.Pool{New: func() any { return new(Message) }}
	spareFeatures = sync.Pool{New: func() any { return new([]table.Array) }}
)

// Bind encodes the rows of a table. The error is for one that is too large; rows that the model cannot take
// are marked as failed instead. The Message points into the table's buffers until it is released.
func (c *Codec) Bind(t *table.Table) (*Message, error) {
	m := messages.Get().(*Message)
	m.codec = c
	m.table = c.boundTable(t.Schema)
	m.metadata = t.Metadata
	m.rows = t.Rows()
	if err := m.encodeAll(t.Batches); err != nil {
		m.Release()
		return nil, fmt.Errorf("%w: %w", table.ErrTooLarge, err)
	}
	return m, nil
}

func (m *Message) encodeAll(batches []table.Batch) error {
	m.picked = table.Resize(m.picked, len(batches))
	first := 0
	fail := func(row int, reason string) { m.Fail(first+row, first+row+1, reason) }
	for i := range batches {
		picked := &m.picked[i]
		if picked.Features == nil {
			m.spare = spareFeatures.Get().(*[]table.Array)
			picked.Features = *m.spare
		}
		if m.table.layout.Pick(picked, &batches[i], fail) != nil {
			return m.errTooLarge()
		}
		if err := m.spend(picked.Size + partCost*min(i, 1)*len(picked.Features)); err != nil {
			return err
		}
		if m.table.failure != "" {
			m.Fail(first, first+picked.Rows, m.table.failure)
		} else if err := m.encodeBatch(picked, first); err != nil {
			return err
		}
		first += picked.Rows
	}
	m.failClashes(m.codec.resultShape(m.table, m.codec.currentOutputs()))
	m.placeRows()
	return nil
}

func (m *Message) placeRows() {
	if len(m.parts) == 1 && m.parts[0].rows == m.rows || m.failed == m.rows {
		return
	}
	m.places = make([]place, m.rows)
	for i := range m.parts {
		for row := range m.parts[i].rows {
			m.places[m.parts[i].inMessage(row)] = place{int32(i), int32(row)}
		}
	}
}

// locate takes a row that has not failed.
func (m *Message) locate(row int) (_ *part, at int) {
	if m.places == nil {
		return &m.parts[0], row
	}
	return &m.parts[m.places[row].part], int(m.places[row].row)
}

// unpadded is the length that a row's list had for an input.
func (m *Message) unpadded(in *input, row int) int {
	p, at := m.locate(row)
	if lengths := p.tensors[in.index].unpadded; lengths != nil {
		return lengths[at]
	}
	return math.MaxInt
}

// spend counts memory before it is taken.
func (m *Message) spend(bytes int) error {
	if bytes > m.codec.maxTensorBytes()-m.size {
		return m.errTooLarge()
	}
	m.size += bytes
	return nil
}

func (m *Message) errTooLarge() error {
	return fmt.Errorf("the message's %d rows take more than %d MiB as tensors; send fewer in each message, or raise %s",
		m.rows, m.codec.maxTensorBytes()>>20, setting.MaxMessageBytes)
}

// DropFeatures is for a message of whose result nobody asks them. The next one then finds their memory
// in the processor's cache, which is a tenth of the time of a small message.
func (m *Message) DropFeatures() {
	// The rows of a data frame stay in their columns.
	if m.spare == nil || len(m.picked) != 1 || m.codec.spec.Takes != model.Tensors {
		return
	}
	// They would keep a large table alive, while a lone row's are quicker overwritten than cleared.
	if m.rows > 1 {
		clear(m.picked[0].Features)
	}
	*m.spare = m.picked[0].Features
	spareFeatures.Put(m.spare)
	m.spare = nil
	m.picked[0].Features = nil
}

// Rows is the number of rows in the message.
func (m *Message) Rows() int { return m.rows }

// Size is the memory that the message holds besides its table, in bytes.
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
		var span Span
		var last *part
		var shapes []byte
		for row := from; row < to; row++ {
			if m.hasFailed(row) {
				continue
			}
			p, at := m.locate(row)
			size, own, isAlike := p.encoder.measure(p, at, shapes[:0])
			if isAlike && m.failed == 0 && m.places == nil {
				yield(Span{from, to, size, p.group})
				return
			}
			shapes = own
			if span.To == row && p == last && span.RowBytes == size && span.Shape[len(p.group):] == string(shapes) {
				span.To++
				continue
			}
			if span.To > span.From && !yield(span) {
				return
			}
			span = Span{row, row + 1, size, p.group + string(shapes)}
			last = p
		}
		if span.To > span.From {
			yield(span)
		}
	}
}

// Release frees the message for reuse. No batch or result table may be using it.
func (m *Message) Release() {
	if m.own != nil {
		m.own.release()
	}
	isWide := len(m.table.layout.Features)+len(m.table.layout.Kept) > maxPooledColumns
	if m.size > maxPooledBytes || isWide || max(cap(m.parts), cap(m.picked)) > maxPooledParts {
		return
	}
	for i := range m.picked {
		m.picked[i].Release()
	}
	for i := range m.parts {
		m.parts[i].release()
	}
	*m = Message{
		picked: m.picked, spare: m.spare, parts: m.parts[:0], groups: m.groups,
		counts: m.counts[:0], countAt: m.countAt[:0],
	}
	messages.Put(m)
}

package arrowcodec

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"

	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
)

const (
	// textCost is the memory of a reference to a text value.
	textCost = 24
	// These keep a rare large message from staying in the pool.
	maxPooledBytes, maxPooledColumns = 4 << 20, 1024
)

// Message is one input message, with its rows encoded for the model. Batches
// may read it concurrently; all else is for one goroutine at a time.
type Message struct {
	codec    *Codec
	plan     *plan
	payload  []byte
	metadata []table.KeyValue
	rows     int
	size     int
	// group is the plan's, with the categories of a typed data frame.
	group string

	// kept holds the kept columns of each batch in turn.
	kept      []table.Array
	batchRows []int
	tensors   []encoded
	// lengths and entries are room to work on one row in.
	lengths []int
	entries []entry
	codes   map[*source]dictionaryCodes

	// reasons is nil until a row fails, and then has an entry for each row.
	reasons             []string
	failed, reasonBytes int

	// unknown and standIns count, by column, the values that were read as nulls or refused.
	unknown, standIns map[string]int64

	// own is nil until the result is made.
	own *ownColumns
}

var messages = sync.Pool{New: func() any { return new(Message) }}

func newMessage(c *Codec, p *plan, t *table.Table) (*Message, error) {
	m := messages.Get().(*Message)
	m.codec = c
	m.plan = p
	m.metadata = t.Metadata
	m.rows = t.Rows()
	m.group = p.group
	if err := m.encodeAll(t.Batches); err != nil {
		m.Release()
		return nil, err
	}
	return m, nil
}

func (m *Message) encodeAll(batches []table.Batch) (err error) {
	if len(m.plan.absent) > 0 {
		batches = m.plan.withAbsentColumns(batches)
	}
	if m.plan.keysMayLack && m.plan.failure == "" && m.rows > 0 {
		m.codec.noteAbsent(m.plan, batches)
	}
	for _, batch := range batches {
		m.batchRows = append(m.batchRows, batch.Rows)
		for _, c := range m.plan.kept {
			m.kept = append(m.kept, batch.Columns[c.path[0]])
		}
	}
	isBound := m.plan.failure == ""
	hasColumns := isBound && isTyped(m.codec.frame)
	if isBound {
		err = m.makeTensors()
	}
	if hasColumns && err == nil {
		batches, err = m.plan.withOneDictionary(batches)
	}
	if err != nil {
		return err
	}
	first := 0
	for i := range batches {
		m.encode(&batches[i], first)
		first += batches[i].Rows
	}
	if hasColumns {
		return m.joinColumns()
	}
	return nil
}

func (m *Message) makeTensors() error {
	m.tensors = resize(m.tensors, m.plan.tensorCount)
	for _, in := range m.plan.inputs {
		if in.typed != nil {
			m.tensors[in.index] = encoded{}
			continue
		}
		if err := m.spend(m.rows * (in.width*in.valueCost() + in.rowCost())); err != nil {
			return fmt.Errorf("%w: %w", table.ErrTooLarge, err)
		}
		t := &m.tensors[in.index]
		values := m.rows * in.width
		*t = encoded{size: in.Type.Size(), data: resize(t.data, values*in.Type.Size()), keys: t.keys[:0]}
		if t.size == 0 {
			t.texts = make([][]byte, values)
		}
		if in.constant != nil {
			in.constant.fill(t)
		}
		if in.variable {
			t.starts = make([]int, m.rows+1)
			t.shapes = make([]int, m.rows*len(in.Shape))
		}
	}
	return nil
}

// valueCost is the memory of one value.
func (in *input) valueCost() int {
	if in.Sparse {
		return in.Type.Size() + 8
	}
	return cmp.Or(in.Type.Size(), textCost)
}

func (in *input) rowCost() int {
	if in.variable {
		return 8 * (1 + len(in.Shape))
	}
	return 0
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

// resize keeps what the slice's memory held.
func resize[T any](items []T, length int) []T {
	return slices.Grow(items[:0], length)[:length]
}

func (m *Message) encode(batch *table.Batch, first int) {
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
	if m.plan.keysMayLack {
		m.checkKeys(batch, first)
	}
	if len(m.plan.conversions) > 0 {
		batch = new(m.convertCells(*batch, first))
	}
	if isTyped(m.codec.frame) {
		for _, s := range m.plan.sources {
			s.collect(m, batch, first)
		}
		return
	}
	if batch.Rows == 1 {
		m.encodeLoneRow(batch, first)
		return
	}
	for from := 0; from < batch.Rows; from += tileRows {
		to := min(from+tileRows, batch.Rows)
		for sources := m.plan.sources; len(sources) > 0; {
			done := m.encodeTile(sources, batch, first, from, to)
			if done == 0 && !sources[0].isValues {
				sources[0].encode(m, batch, first, from, to)
			}
			sources = sources[max(1, done):]
		}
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
		variesInSize := func(in *input) bool { return in.variable || tensors.IsText(in.Type) }
		if m.failed == 0 && !slices.ContainsFunc(m.plan.inputs, variesInSize) {
			size, _ := m.measure(from, nil)
			yield(Span{from, to, size, m.group})
			return
		}
		var span Span
		var shape []byte
		for row := from; row < to; row++ {
			if m.hasFailed(row) {
				continue
			}
			var size int
			size, shape = m.measure(row, append(shape[:0], m.group...))
			if span.To == row && span.RowBytes == size && span.Shape == string(shape) {
				span.To++
				continue
			}
			if span.To > span.From && !yield(span) {
				return
			}
			span = Span{row, row + 1, size, string(shape)}
		}
		if span.To > span.From {
			yield(span)
		}
	}
}

// measure returns a row's bytes, and appends its variable shapes. A text counts
// four bytes for its length, as it does for servers.
func (m *Message) measure(row int, shapes []byte) (size int, _ []byte) {
	for _, in := range m.plan.inputs {
		t := &m.tensors[in.index]
		start, end := t.values(in, row, row+1)
		if in.typed != nil {
			size += t.rowBytes
		} else if t.size > 0 {
			size += (end - start) * in.valueCost()
		} else {
			for _, text := range t.texts[start:end] {
				size += 4 + len(text)
			}
		}
		if in.variable && !in.Sparse {
			for _, length := range t.shape(in, row) {
				shapes = strconv.AppendInt(append(shapes, ' '), int64(length), 10)
			}
		}
	}
	return size, shapes
}

// Release frees the message for reuse. No batch or result table may be using it.
func (m *Message) Release() {
	if m.own != nil {
		m.own.release()
		m.own = nil
	}
	if m.size > maxPooledBytes || cap(m.kept) > maxPooledColumns {
		return
	}
	clear(m.kept)
	for i := range m.tensors {
		m.tensors[i].texts = nil
		m.tensors[i].column = nil
	}
	*m = Message{kept: m.kept[:0], batchRows: m.batchRows[:0], tensors: m.tensors}
	messages.Put(m)
}

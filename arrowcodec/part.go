package arrowcodec

import (
	"slices"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
)

// partCost is about the memory of each column of a part, besides its values.
const partCost = 512

// part is the rows of one batch whose features have the same types.
type part struct {
	message *Message
	encoder encoder
	group   string
	rowsOf

	tensors []encoded
	// columns are room for tensors to work in.
	columns []table.Array
	// frame has the columns of a data frame, of which a row takes rowBytes.
	frame    []*table.Array
	rowBytes int

	// lengths and entries are room to work on one row in.
	lengths []int
	entries []entry
	// found is room for the codes of one column.
	found []int32
	codes map[*source]dictionaryCodes
}

// rowsOf says which of a message's rows some are: those that are listed, or else so many from first on.
type rowsOf struct {
	first, rows int
	listed      []int
}

func (r rowsOf) inMessage(row int) int {
	if r.listed != nil {
		return r.listed[row]
	}
	return r.first + row
}

func (m *Message) addPart(b *binding, rows rowsOf, batch table.Batch) error {
	if b.failure != "" {
		for row := range rows.rows {
			m.Fail(rows.inMessage(row), rows.inMessage(row)+1, b.failure)
		}
		return nil
	}
	m.parts = slices.Grow(m.parts, 1)[:len(m.parts)+1]
	p := &m.parts[len(m.parts)-1]
	p.message = m
	p.encoder = b.encoder
	p.group = b.group()
	p.rowsOf = rows
	return b.encode(p, batch)
}

func (p *part) fail(row int, reason string) {
	p.message.Fail(p.inMessage(row), p.inMessage(row)+1, reason)
}

func (p *part) hasFailed(row int) bool { return p.message.hasFailed(p.inMessage(row)) }

func (p *part) spend(bytes int) error { return p.message.spend(bytes) }

// countNulls takes the place of a picked column. Those that the plan does not name are not counted.
func (p *part) countNulls(want, count int) {
	if c := p.message.codec; count > 0 && want < len(c.counts) {
		c.counts[want].nulls.Add(int64(count))
		p.message.countOf(want).Nulls += int64(count)
	}
}

func (p *part) countUnknown(want int) {
	p.message.codec.counts[want].unknown.Add(1)
	p.message.countOf(want).Unknown++
}

func (m *Message) countOf(want int) *result.Count {
	if len(m.countAt) == 0 {
		m.countAt = append(m.countAt, make([]int, len(m.codec.counts))...)
	}
	if m.countAt[want] == 0 {
		m.counts = append(m.counts, result.Count{Feature: m.table.layout.Features[want].Name})
		m.countAt[want] = len(m.counts)
	}
	return &m.counts[m.countAt[want]-1]
}

// release keeps only the memory of its numbers.
func (p *part) release() {
	for i := range p.tensors {
		p.tensors[i].texts = nil
		p.tensors[i].unpadded = nil
	}
	clear(p.columns)
	clear(p.frame)
	*p = part{tensors: p.tensors, columns: p.columns[:0], frame: p.frame[:0], found: p.found}
}

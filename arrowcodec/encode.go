package arrowcodec

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/suggest"
	"github.com/volley-inference/volley/model"
)

// encode writes the source's values for a batch that starts at row first.
func (s *source) encode(m *Message, batch *arrowipc.Batch, first int) {
	top := &batch.Columns[s.column.path[0]]
	start := first*s.input.width + s.offset
	if len(s.column.path) == 1 && s.depth() == 0 && s.copyPlain(m, top, 0, batch.Rows, start, s.input.width) {
		return
	}
	for i := range batch.Rows {
		if m.hasFailed(first + i) {
			continue
		}
		a, j := top.At(i)
		for _, field := range s.column.path[1:] {
			if a != nil {
				a, j = a.Children[field].At(j)
			}
		}
		if err := s.put(m, a, j, s.lengths, start+i*s.input.width); err != nil {
			m.Fail(first+i, first+i+1, s.blame(err))
		}
	}
}

var errNull = errors.New("null")

func (s *source) blame(err error) string {
	if errors.Is(err, errNull) {
		return s.nullError.Error()
	}
	return fmt.Sprintf("column %s: %v", suggest.Quote(s.column.name), err)
}

// put writes value i of a, which is null if a is nil, from position at on.
func (s *source) put(m *Message, a *arrowipc.Array, i int, lengths []int, at int) error {
	switch {
	case a == nil:
		return s.putNulls(m, at, product(lengths))
	case len(lengths) == 0:
		return s.putValue(m, a, i, at)
	}
	from, to := a.Items(i)
	if to-from != lengths[0] {
		return fmt.Errorf("the list has %d values, and the model takes %d", to-from, lengths[0])
	}
	items, inner := &a.Children[0], lengths[1:]
	if len(inner) == 0 && s.copyPlain(m, items, from, to, at, 1) {
		return nil
	}
	for step := product(inner); from < to; from, at = from+1, at+step {
		item, j := items.At(from)
		if err := s.put(m, item, j, inner, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) putValue(m *Message, a *arrowipc.Array, i, at int) error {
	if s.cells && s.rule.isMissing(a.Bytes(i)) {
		return s.putNulls(m, at, 1)
	}
	if mask := s.rule.mask; mask != nil {
		m.tensors[mask.input.index].set(at, mask.present)
	}
	out := &m.tensors[s.input.index]
	switch {
	case s.rule.dataType == model.Text && !utf8.Valid(a.Bytes(i)):
		return fmt.Errorf("%s is not UTF-8", suggest.Quote(a.Bytes(i)))
	case out.size == 0:
		out.set(at, a.Bytes(i))
		return nil
	case s.cells:
		return s.rule.storeText(a.Bytes(i), s.decimal, out.data[at*out.size:])
	default:
		return s.rule.storeValue(a, i, out.data[at*out.size:])
	}
}

func (s *source) putNulls(m *Message, at, count int) error {
	if s.rule.policy == NullsReject {
		return errNull
	}
	for end := at + count; at < end; at++ {
		m.tensors[s.input.index].set(at, s.rule.fill)
		if mask := s.rule.mask; mask != nil {
			m.tensors[mask.input.index].set(at, mask.absent)
		}
	}
	return nil
}

// encoded is the rows of one message as one tensor wants them.
type encoded struct {
	// size is the bytes of each value in data. If it is 0, they are in texts.
	size  int
	data  []byte
	texts [][]byte
}

func (e *encoded) set(at int, value []byte) {
	if e.size == 0 {
		e.texts[at] = value
		return
	}
	copy(e.data[at*e.size:], value)
}

package arrowcodec

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/tensors"
	"github.com/volley-inference/volley/model"
)

// encode writes the source's values for the rows from..to of a batch that starts at row first.
func (s *source) encode(m *Message, batch *table.Batch, first, from, to int) {
	in := s.input
	out := &m.tensors[s.input.index]
	start := first*in.width + s.offset
	if s.isPlain() && s.copyPlain(out, &batch.Columns[s.path[0]], from, to, start+from*in.width, in.width) {
		return
	}
	if s.encodeCodes(m, batch, first, from, to) {
		return
	}
	for i := from; i < to; i++ {
		s.encodeRow(m, batch, first, i)
	}
}

// encodeRow is the way that takes any value.
func (s *source) encodeRow(m *Message, batch *table.Batch, first, i int) {
	in, row := s.input, first+i
	var err error
	switch {
	case m.hasFailed(row):
	case in.Sparse:
		err = s.putSparse(m, batch, i)
	default:
		a, j := s.path.at(batch, i)
		err = s.putRow(m, a, j, row, row*in.width+s.offset)
	}
	if err != nil {
		m.Fail(row, row+1, s.blame(err))
	}
	if in.variable {
		m.tensors[in.index].endRow(row)
	}
	if mask := s.rule.mask; mask != nil && in.variable {
		m.tensors[mask.input.index].endRow(row)
	}
}

var errNull = errors.New("null")

func (s *source) blame(err error) string {
	if errors.Is(err, errNull) {
		return s.nullError.Error()
	}
	return fmt.Sprintf("column %s: %v", errtext.Quote(s.column.name), err)
}

// put writes value i of a, which is null if a is nil, from position at on.
func (s *source) put(m *Message, a *table.Array, i int, lengths []int, at int) error {
	switch {
	case a == nil:
		return s.putNulls(m, at, tensors.Product(lengths))
	case len(lengths) == 0:
		return s.putValue(m, a, i, at)
	}
	from, to := a.Items(i)
	if to-from != lengths[0] {
		return fmt.Errorf("the list has %d values, and the model takes %d", to-from, lengths[0])
	}
	items, inner := &a.Children[0], lengths[1:]
	if len(inner) == 0 && s.copyPlain(&m.tensors[s.input.index], items, from, to, at, 1) {
		return nil
	}
	for step := tensors.Product(inner); from < to; from, at = from+1, at+step {
		item, j := items.At(from)
		if err := s.put(m, item, j, inner, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) putValue(m *Message, a *table.Array, i, at int) (err error) {
	if s.rule.standsForNull(a, i) {
		m.standIns = count(m.standIns, s.column.name)
		return s.putNulls(m, at, 1)
	}
	if mask := s.rule.mask; mask != nil {
		m.tensors[mask.input.index].set(at, mask.present)
	}
	out := &m.tensors[s.input.index]
	switch {
	case out.size == 0 && s.rule.dataType != model.Bytes && a.Field.IsText() && !utf8.Valid(a.Bytes(i)):
		return fmt.Errorf("%s is not UTF-8", errtext.Quote(a.Bytes(i)))
	case s.rule.asJSON != 0 || s.rule.dataType == model.DateTime:
		text, err := s.rule.frameValue(a, i)
		out.set(at, text)
		return errors.Join(err, m.spend(len(text)))
	case out.size == 0:
		out.set(at, a.Bytes(i))
		return nil
	default:
		err = s.rule.storeValue(a, i, out.data[at*out.size:])
	}
	if err != nil && errors.Is(err, errUnknown) {
		return s.putUnknown(m, a, i, at)
	}
	return err
}

func (s *source) putNulls(m *Message, at, count int) error {
	s.nulls.Add(1)
	if s.rule.policy == NullsReject {
		return errNull
	}
	fill := s.rule.fill
	if s.rule.asJSON != 0 && s.rule.policy == NullsNone {
		fill = s.frameNull(m.codec)
	}
	s.putAbsent(m, at, count, fill)
	return nil
}

func (s *source) putAbsent(m *Message, at, count int, value []byte) {
	for end := at + count; at < end; at++ {
		m.tensors[s.input.index].set(at, value)
		if mask := s.rule.mask; mask != nil {
			m.tensors[mask.input.index].set(at, mask.absent)
		}
	}
}

// encoded is the rows of one message as one tensor wants them.
type encoded struct {
	// size is the bytes of each value in data. If it is 0, they are in texts.
	size  int
	data  []byte
	texts [][]byte

	// Where rows vary, each has the values from starts[row] to starts[row+1], and
	// either a key for each or its own part of shapes.
	starts, shapes []int
	keys           []int64
	// unpadded has each row's own length, if an output is trimmed to it.
	unpadded []int

	// A column of a typed data frame is collected in pieces, and then joined.
	pieces   table.Pieces
	column   *table.Array
	field    *table.Field
	rowBytes int
}

func (e *encoded) count() int {
	if e.size == 0 {
		return len(e.texts)
	}
	return len(e.data) / e.size
}

func (e *encoded) grow(count int) {
	if e.size == 0 {
		e.texts = append(e.texts, make([][]byte, count)...)
	}
	e.data = append(e.data, make([]byte, count*e.size)...)
}

func (e *encoded) endRow(row int) { e.starts[row+1] = e.count() }

// values gives the place of the rows from..to.
func (e *encoded) values(in *input, from, to int) (start, end int) {
	if in.variable {
		return e.starts[from], e.starts[to]
	}
	return from * in.width, to * in.width
}

func (e *encoded) shape(in *input, row int) []int {
	if !in.variable || in.Sparse {
		return in.Shape
	}
	return e.shapes[row*len(in.Shape):][:len(in.Shape)]
}

func (e *encoded) set(at int, value []byte) {
	switch {
	case e.size == 0:
		e.texts[at] = value
	case len(value) == 4:
		// Each null of a tree model comes here, and a copy costs several times as much.
		le.PutUint32(e.data[at*e.size:], le.Uint32(value))
	default:
		copy(e.data[at*e.size:], value)
	}
}

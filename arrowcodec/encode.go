package arrowcodec

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
	"github.com/volley-inference/volley/model"
)

// encode writes the source's values for the rows from..to.
func (s *source) encode(p *part, batch *table.Batch, from, to int) {
	in := s.input
	out := &p.tensors[s.input.index]
	if s.isPlain() && s.copyPlain(p, out, &batch.Columns[s.at], from, to, s.offset+from*in.width, in.width) {
		return
	}
	if s.encodeCodes(p, batch, from, to) {
		return
	}
	for i := from; i < to; i++ {
		s.encodeRow(p, batch, i)
	}
}

// encodeRow is the way that takes any value.
func (s *source) encodeRow(p *part, batch *table.Batch, row int) {
	in := s.input
	var err error
	switch {
	case p.hasFailed(row):
	case in.Sparse:
		err = s.putSparse(p, batch, row)
	default:
		a, j := batch.Columns[s.at].At(row)
		err = s.putRow(p, a, j, row, row*in.width+s.offset)
	}
	if err != nil {
		p.fail(row, s.blame(err))
	}
	if in.variable {
		p.tensors[in.index].endRow(row)
	}
	if mask := s.rule.mask; mask != nil && in.variable {
		p.tensors[mask.input.index].endRow(row)
	}
}

var errNull = errors.New("null")

func (s *source) blame(err error) string {
	if errors.Is(err, errNull) {
		return s.nullError.Error()
	}
	return fmt.Sprintf("column %s: %v", errtext.Quote(s.field.Name), err)
}

// put writes value i of a, which is null if a is nil, from position at on.
func (s *source) put(p *part, a *table.Array, i int, lengths []int, at int) error {
	switch {
	case a == nil:
		return s.putNulls(p, at, tensors.Product(lengths))
	case len(lengths) == 0:
		return s.putValue(p, a, i, at)
	}
	from, to := a.Items(i)
	if to-from != lengths[0] {
		return fmt.Errorf("the list has %d values, and the model takes %d", to-from, lengths[0])
	}
	items, inner := &a.Children[0], lengths[1:]
	if len(inner) == 0 && s.copyPlain(p, &p.tensors[s.input.index], items, from, to, at, 1) {
		return nil
	}
	for step := tensors.Product(inner); from < to; from, at = from+1, at+step {
		item, j := items.At(from)
		if err := s.put(p, item, j, inner, at); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) putValue(p *part, a *table.Array, i, at int) (err error) {
	if s.rule.standsForNull(a, i) || isNaN(a, i) {
		return s.putNulls(p, at, 1)
	}
	if mask := s.rule.mask; mask != nil {
		p.tensors[mask.input.index].set(at, mask.present)
	}
	out := &p.tensors[s.input.index]
	switch {
	case out.size == 0 && s.rule.dataType != model.Bytes && a.Field.IsText() && !utf8.Valid(a.Bytes(i)):
		return fmt.Errorf("%s is not UTF-8", errtext.Quote(a.Bytes(i)))
	case s.rule.asJSON != 0 || s.rule.dataType == model.DateTime:
		text, err := s.rule.frameValue(a, i)
		out.set(at, text)
		return errors.Join(err, p.spend(len(text)))
	case out.size == 0:
		out.set(at, a.Bytes(i))
		return nil
	default:
		err = s.rule.storeValue(a, i, out.data[at*out.size:])
	}
	if err != nil && errors.Is(err, errUnknown) {
		return s.putUnknown(p, a, i, at)
	}
	return err
}

func (s *source) putNulls(p *part, at, count int) error {
	p.countNulls(s.want, 1)
	if s.rule.policy == NullsReject {
		return errNull
	}
	fill := s.rule.fill
	if s.rule.asJSON != 0 && s.rule.policy == NullsNone {
		fill = s.frameNull(p.message.codec)
	}
	s.putAbsent(p, at, count, fill)
	return nil
}

func (s *source) putAbsent(p *part, at, count int, value []byte) {
	for end := at + count; at < end; at++ {
		p.tensors[s.input.index].set(at, value)
		if mask := s.rule.mask; mask != nil {
			p.tensors[mask.input.index].set(at, mask.absent)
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

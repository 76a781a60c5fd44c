package arrowcodec

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/tensors"
)

// padding fills a list up to a length that follows from its own alone, so that
// no row's encoding depends on its batch, and like lengths share one.
type padding struct {
	value   []byte
	lengths []int
	trimmed bool
}

func newPadding(r *rule, settings Input) (*padding, error) {
	value, err := r.encodeSetting(settings.Pad)
	if err != nil {
		return nil, fmt.Errorf("pad: %w", err)
	}
	if len(settings.PadTo) > 0 && (slices.Min(settings.PadTo) < 1 || slices.Max(settings.PadTo) > tensors.MaxValues) {
		return nil, fmt.Errorf("pad_to: give lengths from 1 to %d", tensors.MaxValues)
	}
	return &padding{value, slices.Sorted(slices.Values(settings.PadTo)), len(settings.Trim) > 0}, nil
}

// length is less than own if the list is longer than all that are allowed.
func (p *padding) length(own int) int {
	if len(p.lengths) > 0 {
		at, _ := slices.BinarySearch(p.lengths, own)
		return p.lengths[min(at, len(p.lengths)-1)]
	}
	step := max(8, 1<<bits.Len(uint(own))/8)
	return max(1, (own+step-1)/step) * step
}

// checkPadding refuses inputs that may share an axis, and would then differ in length. Those
// that each have lengths of their own to pad to are meant to.
func checkPadding(inputs []*input) error {
	varying := slices.DeleteFunc(slices.Clone(inputs), func(in *input) bool {
		return in.Sparse || len(in.slots) != 1 || len(in.Shape) == 0 || in.Shape[0] != anyLength
	})
	at := slices.IndexFunc(varying, func(in *input) bool { return in.slots[0].rule.padding != nil })
	for i := 0; i < len(varying) && at >= 0; i++ {
		own, other := varying[i].slots[0].rule.padding, varying[at].slots[0].rule.padding
		if own == nil || (len(own.lengths) == 0) != (len(other.lengths) == 0) {
			return fmt.Errorf("input %q is not padded as %q is, so their items would no longer line up; "+
				"under %s, give both a pad, and both or neither a pad_to",
				varying[i].Name, varying[at].Name, setting.Inputs)
		}
	}
	return nil
}

// solveShape appends the shape that holds so many values. Only its first
// variable size may be other than 1.
func solveShape(dst, template []int, count int) ([]int, bool) {
	fixed, open := 1, 0
	for _, size := range template {
		if size == anyLength {
			open++
		} else {
			fixed *= size
		}
	}
	fits := count%fixed == 0 && (open == 1 || count == fixed)
	rest := count / fixed
	for _, size := range template {
		if size == anyLength {
			size = rest
			rest = 1
		}
		dst = append(dst, size)
	}
	return dst, fits
}

func agree(have, want int) bool { return have == anyLength || want == anyLength || have == want }

// fitVariable takes nested lists of the shape, a fixed-shape tensor, or whatever
// leaves no doubt about the one size that varies.
func (s *source) fitVariable(shape []int) bool {
	own, ok := tensorShape(s.field)
	switch {
	case !ok:
		return false
	case own != nil && slices.EqualFunc(own, shape, agree):
		s.shape = own
	case s.field.Kind == table.Null:
		s.lengths = shape
	case slices.EqualFunc(s.lengths, shape, agree):
		s.lengths = shape
	case s.depth() == 0:
		_, ok = solveShape(nil, shape, 1)
	default:
		ok = s.depth() == 1 && !slices.Contains(shape[slices.Index(shape, anyLength)+1:], anyLength)
	}
	return ok
}

// putRow writes a whole row, which is null if a is nil, from position at on. An
// input of variable shape gets new room instead.
func (s *source) putRow(p *part, a *table.Array, i, row, at int) (err error) {
	if s.packed {
		return s.putPacked(p, a, i, row, at)
	}
	if !s.input.variable && s.rule.padding == nil {
		return s.put(p, a, i, s.lengths, at)
	}
	if a == nil && s.depth() > 0 && (s.rule.padding != nil || slices.Contains(s.lengths, anyLength)) {
		p.countNulls(s.want, 1)
		return errors.New("the list is null, and nothing can stand in for it; send an empty one if that is meant")
	}
	lengths := append(p.lengths[:0], s.lengths...)
	own := 0
	for depth, list, item := 0, a, i; depth < len(lengths); depth++ {
		from, to := 0, 0
		if list != nil {
			from, to = list.Items(item)
		}
		if lengths[depth] == anyLength {
			lengths[depth] = to - from
		}
		if depth == 0 {
			own = to - from
		}
		if from == to {
			list = nil
		} else {
			list, item = list.Children[0].At(from)
		}
	}
	p.lengths = lengths
	at, err = s.makeRoom(p, row, at, own)
	if err != nil {
		return err
	}
	return s.put(p, a, i, p.lengths, at)
}

// makeRoom places a row whose lists have p.lengths, and writes its padding. own
// is the length of the outer list, and takes the place of the padded one.
func (s *source) makeRoom(p *part, row, at, own int) (_ int, err error) {
	in := s.input
	out := &p.tensors[s.input.index]
	lengths := p.lengths
	padding := s.rule.padding
	if len(lengths) == 0 || s.shape != nil {
		padding = nil
	}
	if padding != nil && in.Shape[0] == anyLength {
		lengths[0] = padding.length(own)
	}
	if !tensors.FitsLimit(lengths, tensors.MaxValues) {
		return 0, fmt.Errorf("the lists hold more than %d values", tensors.MaxValues)
	}
	count := tensors.Product(lengths)
	if in.variable {
		at, err = s.appendRow(p, row, count)
		if err != nil {
			return 0, err
		}
	}
	if padding == nil {
		return at, nil
	}
	lengths[0] = min(own, lengths[0])
	s.putAbsent(p, at+tensors.Product(lengths), count-tensors.Product(lengths), padding.value)
	if padding.trimmed {
		out.unpadded = table.Resize(out.unpadded, p.rows)
		out.unpadded[row] = own
	}
	return at, nil
}

func (s *source) appendRow(p *part, row, count int) (at int, err error) {
	in := s.input
	out := &p.tensors[s.input.index]
	shape := out.shape(in, row)
	switch {
	case s.shape != nil:
		copy(shape, s.shape)
	case len(p.lengths) == len(shape):
		copy(shape, p.lengths)
	default:
		if _, fits := solveShape(shape[:0], in.Shape, count); !fits {
			return 0, fmt.Errorf("its %d values do not fill the model's shape, %v", count, in.Shape)
		}
	}
	at = out.count()
	for _, target := range s.targets() {
		if err := p.spend(count * target.valueCost()); err != nil {
			return 0, err
		}
		// A row that failed here may have left the two with different counts.
		t := &p.tensors[target.index]
		t.grow(at + count - t.count())
		copy(t.shape(target, row), shape)
	}
	return at, nil
}

func (s *source) targets() []*input {
	if s.rule.mask == nil {
		return []*input{s.input}
	}
	return []*input{s.input, s.rule.mask.input}
}

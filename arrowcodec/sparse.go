package arrowcodec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// sparseForm is a way in which a column holds the entries of a sparse row.
type sparseForm uint8

const (
	notSparse sparseForm = iota
	mapForm
	// denseForm is a list, whose positions are the keys.
	denseForm
	// eitherForm is a converted column, of which each row is a map or a list.
	eitherForm
	nullForm
)

func holdsNumbers(f *table.Field) bool {
	f = f.Decoded()
	return isNumeric(f) || f.Kind == table.Bool || f.Kind == table.Null
}

// holdsKeys leaves floats out, as they may have rounded a key already.
func holdsKeys(f *table.Field) bool {
	return f.Decoded().Kind == table.Int || f.Decoded().Kind == table.Null
}

func (s *source) sparseForm() sparseForm {
	switch leaf := s.leaf.Decoded(); {
	case s.depth() == 1 && holdsNumbers(leaf):
		return denseForm
	case s.depth() > 0:
	case s.converted:
		return eitherForm
	case leaf.Kind == table.Null:
		return nullForm
	case leaf.Kind == table.Map && holdsKeysAndNumbers(leaf.Children[0]):
		return mapForm
	}
	return notSparse
}

// arrangeSparse takes one column, or one of keys and one of values.
func arrangeSparse(sources []*source) []error {
	const wants = "sparse features"
	first := sources[0]
	if len(sources) > 2 {
		return []error{fmt.Errorf("input %q is sparse, and takes one column or a pair of keys and values, not %d",
			first.input.Name, len(sources))}
	}
	for _, s := range sources {
		if form := s.sparseForm(); form == notSparse || form == mapForm && len(sources) == 2 {
			return []error{s.misfit(wants,
				"send a map from integers to numbers, a list of numbers, or two lists with "+
					setting.Features.With("KEYS,VALUES"))}
		}
	}
	if len(sources) == 2 {
		if !holdsKeys(first.leaf) && !first.converted {
			return []error{first.misfit("integer keys",
				"cast them, or name the keys first in "+setting.Features.String())}
		}
		first.values = sources[1]
		sources[1].isValues = true
	}
	return nil
}

// entry is a key and its value. A nil array is a null.
type entry struct {
	key   number.Number
	array *table.Array
	index int
}

func (s *source) putSparse(p *part, batch *table.Batch, row int) (err error) {
	p.entries, err = s.appendEntries(p, batch, row)
	if err != nil {
		return err
	}
	defer clear(p.entries)
	in := s.input
	out := &p.tensors[s.input.index]
	if err := p.spend(len(p.entries) * in.valueCost()); err != nil {
		return err
	}
	slices.SortFunc(p.entries, func(a, b entry) int { return cmp.Compare(a.key.Magnitude, b.key.Magnitude) })
	limit := uint64(math.MaxInt64) + 1
	before := len(out.keys)
	if in.Shape[0] != anyLength {
		limit = uint64(in.Shape[0])
	}
	for i, e := range p.entries {
		switch {
		case e.key.Negative:
			return fmt.Errorf("key %s is negative", e.key)
		case e.key.Magnitude >= limit:
			return fmt.Errorf("key %s is out of range: the model's keys end at %d", e.key, limit-1)
		case i > 0 && e.key == p.entries[i-1].key:
			return fmt.Errorf("key %s is repeated", e.key)
		}
		if err := s.putEntry(p, out, e); errors.Is(err, errNull) {
			return fmt.Errorf("key %s has a null, which the null policy rejects", e.key)
		} else if err != nil {
			return fmt.Errorf("key %s: %w", e.key, err)
		}
	}
	if count := len(out.keys) - before; in.Entries > 0 && count != in.Entries {
		return fmt.Errorf("it has %d features, and the model takes exactly %d, one for each field; "+
			"a fill value can stand in for a null", count, in.Entries)
	}
	return nil
}

func (s *source) putEntry(p *part, out *encoded, e entry) error {
	var value [8]byte
	if e.array != nil && s.rule.standsForNull(e.array, e.index) {
		e.array = nil
	}
	if e.array == nil {
		p.countNulls(s.want, 1)
	}
	switch {
	case e.array == nil && s.rule.policy == NullsOmit:
		return nil
	case e.array == nil && s.rule.policy == NullsReject:
		return errNull
	case e.array == nil:
		copy(value[:], s.rule.fill)
	default:
		n, _ := number.At(e.array, e.index)
		if n.IsNaN() || math.IsInf(n.Value, 0) {
			return fmt.Errorf("its value is %s; send a null, or leave the key out", n)
		}
		if err := s.rule.storeNumber(n, value[:]); err != nil {
			return err
		}
	}
	out.keys = append(out.keys, int64(e.key.Magnitude))
	out.data = append(out.data, value[:out.size]...)
	return nil
}

// items is some values of an array. Without an array it is a null.
type items struct {
	array    *table.Array
	from, to int
}

// read finds a row's keys, if its column has any, and its values.
func (s *source) read(p *part, batch *table.Batch, row int) (keys, values items) {
	a, i := batch.Columns[s.at].At(row)
	if a == nil {
		p.countNulls(s.want, 1)
		return keys, values
	}
	from, to := a.Items(i)
	if a.Field.Kind == table.Map {
		entries := a.Children[0].Children
		return items{&entries[0], from, to}, items{&entries[1], from, to}
	}
	return keys, items{&a.Children[0], from, to}
}

func (s *source) appendEntries(p *part, batch *table.Batch, row int) ([]entry, error) {
	entries := p.entries[:0]
	keys, values := s.read(p, batch, row)
	if s.values != nil {
		keys = values
		_, values = s.values.read(p, batch, row)
	}
	count := values.to - values.from
	isDense := keys.array == nil && s.values == nil && values.array != nil
	switch {
	case values.array == nil && s.rule.policy != NullsOmit:
		return entries, errors.New("the whole row is null, which only the null policy omit takes")
	case (keys.array != nil || s.values != nil) && keys.to-keys.from != count:
		return entries, fmt.Errorf("it has %d keys, but %d values", keys.to-keys.from, count)
	case isDense && s.input.Shape[0] != count && s.input.Shape[0] != anyLength:
		return entries, fmt.Errorf(
			"the list has %d values, and the model takes %d; for lists of keys and values give %s KEYS,VALUES",
			count, s.input.Shape[0], setting.Features)
	case count > maxEntries:
		return entries, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	for n := range count {
		e := entry{key: number.Uint(uint64(n))}
		e.array, e.index = values.array.At(values.from + n)
		if keys.array != nil {
			var err error
			e.key, err = keyAt(keys.array, keys.from+n)
			if err != nil {
				return entries, err
			}
		} else if isZero(e) {
			// The zeros of a dense list are the features that a row does not have.
			continue
		}
		entries = append(entries, e)
	}
	return entries, nil
}

const maxEntries = 1 << 20

func isZero(e entry) bool {
	if e.array == nil {
		return false
	}
	n, _ := number.At(e.array, e.index)
	return n.IsZero()
}

func keyAt(a *table.Array, i int) (number.Number, error) {
	a, i = a.At(i)
	if a == nil {
		return number.Number{}, errors.New("a key is null")
	}
	key, _ := number.At(a, i)
	if key.IsFloat {
		return key, fmt.Errorf("key %s is not an integer of 64 bits", key)
	}
	return key, nil
}

func holdsKeysAndNumbers(entry *table.Field) bool {
	return holdsKeys(entry.Children[0]) && holdsNumbers(entry.Children[1])
}

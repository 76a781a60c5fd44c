package arrowcodec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/format/cells"
	"github.com/volley-inference/volley/internal/format/laxjson"
)

// sparseForm is a way in which a column holds the entries of a sparse row.
type sparseForm uint8

const (
	notSparse sparseForm = iota
	mapForm
	// denseForm is a list, whose positions are the keys.
	denseForm
	// cellForm is text: a JSON object or list, or libsvm's "3:1 9:0.5".
	cellForm
	nullForm
)

func holdsNumbers(f *arrowipc.Field) bool {
	f = f.Decoded()
	return isNumeric(f) || f.Kind == arrowipc.Bool || f.Kind == arrowipc.Null
}

// holdsKeys leaves floats out, as they may have rounded a key already.
func holdsKeys(f *arrowipc.Field) bool {
	return f.Decoded().Kind == arrowipc.Int || f.Decoded().Kind == arrowipc.Null
}

func (s *source) sparseForm() sparseForm {
	switch leaf := s.leaf.Decoded(); {
	case s.depth() == 1 && holdsNumbers(leaf):
		return denseForm
	case s.depth() > 0:
	case s.cells:
		return cellForm
	case leaf.Kind == arrowipc.Null:
		return nullForm
	case leaf.Kind == arrowipc.Map && holdsKeys(leaf.Children[0].Children[0]) && holdsNumbers(leaf.Children[0].Children[1]):
		return mapForm
	}
	return notSparse
}

// arrangeSparse takes one column, or one of keys and one of values.
func arrangeSparse(sources []*source) []error {
	const wants = "sparse features"
	first := sources[0]
	if len(sources) > 2 {
		return []error{fmt.Errorf("input %q is sparse, and takes one column or a pair of keys and values, not %d", first.input.Name, len(sources))}
	}
	for _, s := range sources {
		if form := s.sparseForm(); form == notSparse || form == mapForm && len(sources) == 2 {
			return []error{s.misfit(wants, "send a map from integers to numbers, a list of numbers, or two lists with --features KEYS,VALUES")}
		}
	}
	if len(sources) == 2 {
		if !holdsKeys(first.leaf) && !first.cells {
			return []error{first.misfit("integer keys", "cast them, or name the keys first in --features")}
		}
		first.values, sources[1].isValues = sources[1], true
	}
	return nil
}

// entry is a key and its value. A nil array is a null.
type entry struct {
	key   number
	array *arrowipc.Array
	index int
}

func (s *source) putSparse(m *Message, batch *arrowipc.Batch, row int) (err error) {
	if m.entries, err = s.appendEntries(m.entries[:0], batch, row); err != nil {
		return err
	}
	defer clear(m.entries)
	in, out := s.input, &m.tensors[s.input.index]
	if err := m.spend(len(m.entries) * in.valueCost()); err != nil {
		return err
	}
	slices.SortFunc(m.entries, func(a, b entry) int { return cmp.Compare(a.key.magnitude, b.key.magnitude) })
	limit, before := uint64(math.MaxInt64)+1, len(out.keys)
	if in.Shape[0] != anyLength {
		limit = uint64(in.Shape[0])
	}
	for i, e := range m.entries {
		switch {
		case e.key.negative:
			return fmt.Errorf("key %s is negative", e.key)
		case e.key.magnitude >= limit:
			return fmt.Errorf("key %s is out of range: the model's keys end at %d", e.key, limit-1)
		case i > 0 && e.key == m.entries[i-1].key:
			return fmt.Errorf("key %s is repeated", e.key)
		}
		if err := s.putEntry(out, e); errors.Is(err, errNull) {
			return fmt.Errorf("key %s has a null, which the null policy rejects", e.key)
		} else if err != nil {
			return fmt.Errorf("key %s: %w", e.key, err)
		}
	}
	if count := len(out.keys) - before; in.Entries > 0 && count != in.Entries {
		return fmt.Errorf("it has %d features, and the model takes exactly %d, one for each field; a fill value can stand in for a null", count, in.Entries)
	}
	return nil
}

func (s *source) putEntry(out *encoded, e entry) error {
	var value [8]byte
	if e.array == nil {
		s.nulls.Add(1)
	}
	switch {
	case e.array == nil && s.rule.policy == NullsOmit:
		return nil
	case e.array == nil && s.rule.policy == NullsReject:
		return errNull
	case e.array == nil:
		copy(value[:], s.rule.fill)
	default:
		n, ok := numberAt(e.array, e.index)
		if !ok {
			if n, ok = parseNumber(e.array.Bytes(e.index)); !ok {
				return fmt.Errorf("%s is not a number", errtext.Quote(e.array.Bytes(e.index)))
			}
		}
		if n.isNaN() || math.IsInf(n.value, 0) {
			return fmt.Errorf("its value is %s; send a null, or leave the key out", n)
		}
		if err := s.rule.storeNumber(n, value[:]); err != nil {
			return err
		}
	}
	out.keys, out.data = append(out.keys, int64(e.key.magnitude)), append(out.data, value[:out.size]...)
	return nil
}

// items is some values of an array. Without an array it is a null.
type items struct {
	array    *arrowipc.Array
	from, to int
}

// read finds a row's keys, if its column has any, and its values.
func (s *source) read(batch *arrowipc.Batch, row int) (keys, values items, err error) {
	a, i := s.column.at(batch, row)
	switch {
	case a == nil:
		s.nulls.Add(1)
		return keys, values, nil
	case s.cells && s.depth() == 0:
		return readCell(bytes.TrimSpace(a.Bytes(i)))
	}
	from, to := a.Items(i)
	if a.Field.Kind == arrowipc.Map {
		return items{&a.Children[0].Children[0], from, to}, items{&a.Children[0].Children[1], from, to}, nil
	}
	return keys, items{&a.Children[0], from, to}, nil
}

func (s *source) appendEntries(entries []entry, batch *arrowipc.Batch, row int) ([]entry, error) {
	keys, values, err := s.read(batch, row)
	if err == nil && s.values != nil {
		keys = values
		_, values, err = s.values.read(batch, row)
	}
	count := values.to - values.from
	switch {
	case err != nil:
		return entries, err
	case values.array == nil && s.rule.policy != NullsOmit:
		return entries, errors.New("the whole row is null, which only the null policy omit takes")
	case (keys.array != nil || s.values != nil) && keys.to-keys.from != count:
		return entries, fmt.Errorf("it has %d keys, but %d values", keys.to-keys.from, count)
	case keys.array == nil && s.values == nil && values.array != nil && s.input.Shape[0] != count && s.input.Shape[0] != anyLength:
		return entries, fmt.Errorf("the list has %d values, and the model takes %d; for lists of keys and values give --features KEYS,VALUES", count, s.input.Shape[0])
	case count > maxEntries:
		return entries, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	for n := range count {
		e := entry{key: unsigned(uint64(n))}
		e.array, e.index = values.array.At(values.from + n)
		if keys.array != nil {
			if e.key, err = keyAt(keys.array, keys.from+n); err != nil {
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
	n, ok := numberAt(e.array, e.index)
	if !ok {
		n, ok = parseNumber(e.array.Bytes(e.index))
	}
	return ok && n.magnitude == 0 && n.value == 0
}

func keyAt(a *arrowipc.Array, i int) (number, error) {
	if a, i = a.At(i); a == nil {
		return number{}, errors.New("a key is null")
	}
	key, ok := numberAt(a, i)
	if !ok {
		if key, ok = parseNumber(a.Bytes(i)); !ok || key.isFloat {
			return key, fmt.Errorf("key %s is not an integer of 64 bits", errtext.Quote(a.Bytes(i)))
		}
	}
	return key, nil
}

func readCell(cell []byte) (keys, values items, err error) {
	if cells.IsMissing(cell) {
		return keys, values, nil
	}
	if cell[0] == '[' {
		list, depth, err := listFromJSON(cell)
		if err != nil || depth != 1 {
			return keys, values, cmp.Or(err, errors.New("its lists are nested"))
		}
		return keys, items{&list.Children[0], 0, list.Children[0].Len}, nil
	}
	keys.array, values.array = &arrowipc.Array{}, &arrowipc.Array{}
	keys.array.Reset(cellField)
	values.array.Reset(cellField)
	ok := true
	if cell[0] == '{' {
		var object gjson.Result
		object, ok = laxjson.Parse(cell)
		object.ForEach(func(key, value gjson.Result) bool {
			keys.array.AppendBytes([]byte(key.Str))
			ok = ok && appendJSON(values.array, value)
			return ok
		})
	} else {
		for pair := range bytes.FieldsSeq(cell) {
			key, value, isPair := bytes.Cut(pair, []byte(":"))
			keys.array.AppendBytes(key)
			values.array.AppendBytes(value)
			ok = ok && isPair
		}
	}
	if keys.to, values.to = keys.array.Len, values.array.Len; !ok {
		err = fmt.Errorf(`%s is not sparse features, such as {"3": 1, "9": 0.5} or 3:1 9:0.5`, errtext.Quote(cell))
	}
	return keys, values, err
}

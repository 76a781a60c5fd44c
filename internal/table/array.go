package table

import (
	"bytes"
	"iter"
	"math"
	"math/bits"
	"sort"

	"github.com/x448/float16"
)

const (
	viewSize    = 16
	viewInlined = 12
)

// Array is a column's values. One that was read points into the bytes that it
// was read from, and has been checked, so its accessors need no error.
type Array struct {
	Field      *Field
	Len, Nulls int
	// Validity is nil when no value is null.
	Validity []byte
	// Absent marks the nulls that stand for a key that a JSON row lacks. It may be short.
	Absent []byte
	// Offsets belongs to strings, lists and dense unions.
	Offsets []byte
	// Values holds the values, or else the views, the dictionary indices, the
	// sizes of list views or the type ids of a union.
	Values   []byte
	Children []Array
	// Heap holds what views point to, and Dictionary what indices do.
	Heap       [][]byte
	Dictionary *Array
}

// SetPlain makes it a column of fixed width with no nulls. Overwriting a pointer is costly while the
// collector runs, and one that was such a column before has only one to change.
func (a *Array) SetPlain(f *Field, length int, values []byte) {
	if a.Field != f || a.Validity != nil || a.Absent != nil {
		*a = Array{Field: f}
	}
	a.Len = length
	a.Nulls = 0
	a.Values = values
}

// Marked reports whether the array's own bitmap lets value i stand. Use
// [Array.At] to learn whether the value is null.
func (a *Array) Marked(i int) bool { return a.Validity == nil || bit(a.Validity, i) }

// Unmarked yields the values from..to that the array's own bitmap makes null.
func (a *Array) Unmarked(from, to int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for start := from &^ 63; start < to && a.Validity != nil; start += 64 {
			for nulls := ^wordAt(a.Validity, start/8); nulls != 0; nulls &= nulls - 1 {
				if i := start + bits.TrailingZeros64(nulls); from <= i && i < to && !yield(i) {
					return
				}
			}
		}
	}
}

// At finds value i behind dictionaries, runs and unions. It returns the array
// that holds the value and its index there, or nil if the value is null.
func (a *Array) At(i int) (*Array, int) {
	for a.Marked(i) {
		switch a.Field.Kind {
		case Null:
			return nil, 0
		case Dictionary:
			a, i = a.Dictionary, a.Index(i)
		case RunEnd:
			a, i = &a.Children[1], a.run(i)
		case Union:
			child, j := a.member(i)
			a = &a.Children[child]
			i = j
		default:
			return a, i
		}
	}
	return nil, 0
}

// Index returns the place of value i in the dictionary.
func (a *Array) Index(i int) int {
	if a.Field.Signed {
		return int(a.Int(i))
	}
	return int(a.Uint(i))
}

func (a *Array) run(i int) int {
	ends := &a.Children[0]
	return sort.Search(ends.Len, func(run int) bool { return ends.Int(run) > int64(i) })
}

func (a *Array) member(i int) (child, index int) {
	child = bytes.IndexByte(a.Field.TypeIDs, a.Values[i])
	if a.Field.Dense {
		return child, int(SignedAt(a.Offsets, 4, i))
	}
	return child, i
}

func (a *Array) offset(i int) int { return int(SignedAt(a.Offsets, a.Field.Width, i)) }

// Bool returns a boolean.
func (a *Array) Bool(i int) bool { return bit(a.Values, i) }

// Int returns a signed integer, or the count of units in a date or time.
func (a *Array) Int(i int) int64 { return SignedAt(a.Values, a.Field.Width, i) }

// Uint returns an unsigned integer.
func (a *Array) Uint(i int) uint64 { return unsignedAt(a.Values, a.Field.Width, i) }

// Float returns a float of any width.
func (a *Array) Float(i int) float64 {
	switch a.Field.Width {
	case 8:
		return math.Float64frombits(le.Uint64(a.Values[8*i:]))
	case 4:
		return float64(math.Float32frombits(le.Uint32(a.Values[4*i:])))
	default:
		return float64(float16.Frombits(le.Uint16(a.Values[2*i:])).Float32())
	}
}

// Bytes returns a string or binary value, or the bytes of a fixed-width one.
func (a *Array) Bytes(i int) []byte {
	switch a.Field.Layout() {
	case LayoutBytes:
		return a.Values[a.offset(i):a.offset(i+1)]
	case LayoutViews:
		size, buffer, offset := a.view(i)
		if size <= viewInlined {
			return a.Values[viewSize*i+4:][:size]
		}
		return a.Heap[buffer][offset : offset+size]
	default:
		return a.Values[a.Field.Width*i:][:a.Field.Width]
	}
}

func (a *Array) view(i int) (size, buffer, offset int) {
	view := a.Values[viewSize*i:]
	return int(SignedAt(view, 4, 0)), int(SignedAt(view, 4, 2)), int(SignedAt(view, 4, 3))
}

// Items returns the range of Children[0] that makes up a list or a map.
func (a *Array) Items(i int) (from, to int) {
	switch a.Field.Layout() {
	case LayoutFixedList:
		return i * a.Field.Size, (i + 1) * a.Field.Size
	case LayoutListView:
		return a.offset(i), a.offset(i) + int(a.Int(i))
	default:
		return a.offset(i), a.offset(i + 1)
	}
}

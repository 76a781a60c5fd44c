package table

import (
	"bytes"
	"math"
	"slices"
)

// span is a range of an array's values. With no array, it is that many nulls.
type span struct {
	array    *Array
	from, to int
}

func (s span) len() int { return s.to - s.from }

func (s span) marked(i int) bool { return s.array != nil && s.array.Marked(i) }

// gatherer copies spans into one new array. That one operation slices, filters,
// concatenates and changes layout; the library's own have silent faults.
type gatherer struct {
	// budget stops overlapping views and long runs from growing without end.
	budget *Budget
}

func (g *gatherer) appendSpan(spans []span, s span) []span {
	longer := extend(spans, s)
	g.budget.Spend(8 * (len(longer) - len(spans)))
	return longer
}

// extend makes the last span longer where it can.
func extend(spans []span, s span) []span {
	if s.len() == 0 {
		return spans
	}
	if n := len(spans); n > 0 && spans[n-1].array == s.array && (s.array == nil || spans[n-1].to == s.from) {
		spans[n-1].to += s.len()
		return spans
	}
	return append(spans, s)
}

// gather builds an array of type f. The spans hold that type, or the same
// values in another layout.
func (g *gatherer) gather(f *Field, spans []span) Array {
	out := Array{Field: f}
	for _, s := range spans {
		out.Len += s.len()
	}
	if out.Len > MaxLength {
		g.budget.Spend(math.MaxInt)
	}
	g.budget.Spend(ArrayCost + out.Len/8 + out.Len*f.Width)

	switch f.Layout() {
	case LayoutNull:
		out.Nulls = out.Len
	case LayoutRunEnd:
		g.gatherRuns(&out, spans)
	case LayoutUnion:
		g.gatherUnion(&out, spans)
	case LayoutDictionary:
		g.gatherIndices(&out, spans)
	default:
		g.gatherPlain(&out, g.decode(spans))
	}
	return out
}

// decode replaces dictionary and run-end spans by the values that they stand for.
func (g *gatherer) decode(spans []span) []span {
	encoded := func(s span) bool { return s.array != nil && s.array.Field.Decoded() != s.array.Field }
	if !slices.ContainsFunc(spans, func(s span) bool {
		return encoded(s) || s.array != nil && s.array.Field.Kind == Null
	}) {
		return spans
	}
	var decoded []span
	for _, s := range spans {
		if s.array != nil && s.array.Field.Kind == Null {
			s.array = nil
		}
		if !encoded(s) {
			decoded = append(decoded, s)
			continue
		}
		for i := s.from; i < s.to; i++ {
			values, j := s.array.At(i)
			decoded = g.appendSpan(decoded, span{values, j, j + 1})
		}
	}
	return decoded
}

func (g *gatherer) gatherPlain(out *Array, spans []span) {
	gatherValidity(out, spans)
	switch out.Field.Layout() {
	case LayoutBits:
		out.Values = gatherBits(out.Len, spans, func(s span, i int) bool { return s.array != nil && s.array.Bool(i) })
	case LayoutFixed:
		gatherFixed(out, spans)
	case LayoutBytes:
		g.gatherBytes(out, spans)
	case LayoutViews:
		g.gatherViews(out, spans)
	case LayoutList, LayoutListView:
		g.gatherLists(out, spans)
	case LayoutFixedList:
		g.gatherChildren(out, spans, out.Field.Size)
	case LayoutStruct:
		g.gatherChildren(out, spans, 1)
	}
}

// gatherValidity goes from null to null, as most columns have few.
func gatherValidity(out *Array, spans []span) {
	markNull := func(at int) {
		if out.Validity == nil {
			out.Validity = bytes.Repeat([]byte{0xFF}, BitmapSize(out.Len))
			out.Validity[len(out.Validity)-1] >>= -out.Len & 7
		}
		out.Validity[at>>3] &^= 1 << (at & 7)
		out.Nulls++
	}
	first := 0
	for _, s := range spans {
		if s.array == nil {
			for i := range s.len() {
				markNull(first + i)
			}
		} else if s.array.Nulls > 0 {
			for i := range s.array.Unmarked(s.from, s.to) {
				markNull(first + i - s.from)
			}
		}
		first += s.len()
	}
}

func gatherBits(length int, spans []span, isSet func(span, int) bool) []byte {
	bitmap := make([]byte, BitmapSize(length))
	at := 0
	for _, s := range spans {
		for i := s.from; i < s.to; i, at = i+1, at+1 {
			if isSet(s, i) {
				bitmap[at>>3] |= 1 << (at & 7)
			}
		}
	}
	return bitmap
}

func gatherFixed(out *Array, spans []span) {
	width := out.Field.Width
	if len(spans) == 1 && spans[0].array != nil && spans[0].array.Field.Width == width {
		out.Values = spans[0].array.Values[spans[0].from*width : spans[0].to*width]
		return
	}
	if !slices.ContainsFunc(spans, func(s span) bool { return s.array == nil || s.array.Field.Width != width }) {
		// Unlike make, Join does not clear the memory first.
		pieces := make([][]byte, 0, 128)
		for _, s := range spans {
			pieces = append(pieces, s.array.Values[s.from*width:s.to*width])
		}
		out.Values = bytes.Join(pieces, nil)
		return
	}
	out.Values = make([]byte, out.Len*width)
	rest := out.Values
	for _, s := range spans {
		if s.array != nil && s.array.Field.Width == width {
			copy(rest, s.array.Values[s.from*width:s.to*width])
		} else if s.array != nil {
			widen(rest, s, out.Field)
		}
		rest = rest[s.len()*width:]
	}
}

// eachValue yields each value's bytes, and nil for a null.
func (g *gatherer) eachValue(spans []span, yield func([]byte)) {
	for _, s := range spans {
		for i := s.from; i < s.to; i++ {
			var value []byte
			if s.marked(i) {
				value = s.array.Bytes(i)
			}
			g.budget.Spend(len(value))
			yield(value)
		}
	}
}

func (g *gatherer) gatherBytes(out *Array, spans []span) {
	width := out.Field.Width
	out.Offsets = make([]byte, width, (out.Len+2)*width)
	for i, s := range spans {
		if s.array != nil && s.array.Field.Layout() == LayoutBytes && width == 4 && g.copyBytes(out, s) {
			continue
		}
		g.eachValue(spans[i:i+1], func(value []byte) {
			out.Values = append(out.Values, value...)
			out.Offsets = appendInt(out.Offsets, width, len(out.Values))
		})
	}
}

// copyBytes takes a whole span at once. It reports false if a null has bytes,
// which must not be passed on.
func (g *gatherer) copyBytes(out *Array, s span) bool {
	a := s.array
	for null := range a.Unmarked(s.from, s.to) {
		if a.offset(null) != a.offset(null+1) {
			return false
		}
	}
	if s.len() == 0 {
		return true
	}
	first, end := a.offset(s.from), a.offset(s.to)
	g.budget.Spend(end - first)
	shift := len(out.Values) - first
	out.Values = append(out.Values, a.Values[first:end]...)
	for i := s.from + 1; i <= s.to; i++ {
		out.Offsets = le.AppendUint32(out.Offsets, uint32(a.offset(i)+shift))
	}
	return true
}

func (g *gatherer) gatherViews(out *Array, spans []span) {
	var heap []byte
	out.Values = make([]byte, 0, out.Len*viewSize)
	g.eachValue(spans, func(value []byte) {
		out.Values = appendInt(out.Values, 4, len(value))
		if len(value) <= viewInlined {
			out.Values = append(append(out.Values, value...), zeros[:viewInlined-len(value)]...)
			return
		}
		out.Values = appendInt(appendInt(append(out.Values, value[:4]...), 4, 0), 4, len(heap))
		heap = append(heap, value...)
	})
	if len(heap) > 0 {
		out.Heap = [][]byte{heap}
	}
}

func (g *gatherer) gatherLists(out *Array, spans []span) {
	width := out.Field.Width
	isView := out.Field.Layout() == LayoutListView
	var items []span
	total := 0
	for _, s := range spans {
		for i := s.from; i < s.to; i++ {
			var list span
			if s.marked(i) {
				list.array = &s.array.Children[0]
				list.from, list.to = s.array.Items(i)
			}
			items = g.appendSpan(items, list)
			out.Offsets = appendInt(out.Offsets, width, total)
			if isView {
				out.Values = appendInt(out.Values, width, list.len())
			}
			total += list.len()
		}
	}
	if !isView {
		out.Offsets = appendInt(out.Offsets, width, total)
	}
	out.Children = []Array{g.gather(out.Field.Children[0], items)}
}

// gatherChildren takes perValue values of every child for each value of out.
func (g *gatherer) gatherChildren(out *Array, spans []span, perValue int) {
	out.Children = make([]Array, len(out.Field.Children))
	for c, child := range out.Field.Children {
		g.budget.Spend(8 * len(spans))
		inner := make([]span, len(spans))
		for i, s := range spans {
			inner[i] = (span{nil, s.from * perValue, s.to * perValue})
			if s.array != nil {
				inner[i].array = &s.array.Children[c]
			}
		}
		out.Children[c] = g.gather(child, inner)
	}
}

package table

import "slices"

// The methods here build an array of plain values, strings, lists, structs or dense
// unions in place.

// Reset empties the array, and keeps its memory and that of its children.
func (a *Array) Reset(f *Field) {
	*a = Array{Field: f, Offsets: a.Offsets[:0], Values: a.Values[:0], Children: a.Children}
	if l := f.Layout(); l == LayoutBytes || l == LayoutList {
		a.Offsets = appendInt(a.Offsets, f.Width, 0)
	}
	if len(a.Children) != len(f.Children) {
		a.Children = make([]Array, len(f.Children))
	}
	for i, child := range f.Children {
		a.Children[i].Reset(child)
	}
}

// AppendFixed appends the values that data holds. A boolean is a byte there.
func (a *Array) AppendFixed(data []byte) {
	if a.Field.Kind != Bool {
		a.Values = append(a.Values, data...)
		a.grow(len(data)/a.Field.Width, true)
		return
	}
	for _, value := range data {
		a.Values = appendBit(a.Values, a.Len, value != 0)
		a.grow(1, true)
	}
}

// AppendWord appends a value of eight bytes.
func (a *Array) AppendWord(value uint64) {
	a.Values = append(a.Values, 0, 0, 0, 0, 0, 0, 0, 0)
	le.PutUint64(a.Values[len(a.Values)-8:], value)
	a.growByOne()
}

// AppendBytes appends a string or binary value.
func (a *Array) AppendBytes(value []byte) {
	a.Values = append(a.Values, value...)
	if a.Field.Width == 4 {
		// Appending in place spares the collector a new pointer for each cell of a text file.
		a.Offsets = append(a.Offsets, 0, 0, 0, 0)
		le.PutUint32(a.Offsets[len(a.Offsets)-4:], uint32(len(a.Values)))
	} else {
		a.Offsets = appendInt(a.Offsets, a.Field.Width, len(a.Values))
	}
	a.growByOne()
}

// AppendCells appends text[starts[i]:ends[i]] to column i, of strings. It may overwrite their spare room.
func AppendCells(columns []Array, text []byte, starts, ends []uint32) {
	const short = 16
	for i := range columns {
		a, cell := &columns[i], text[starts[i]:ends[i]]
		used, offsetAt := len(a.Values), len(a.Offsets)
		hasRoom := cap(a.Values)-used >= short && cap(a.Offsets)-offsetAt >= 4
		if len(cell) > short || len(text)-int(starts[i]) < short || !hasRoom || a.Nulls > 0 {
			a.AppendBytes(cell)
			continue
		}
		// A copy of a fixed size needs no call.
		*(*[short]byte)(a.Values[used : used+short]) = [short]byte(cell[:short])
		a.Values = a.Values[:used+len(cell)]
		a.Offsets = a.Offsets[:offsetAt+4]
		le.PutUint32(a.Offsets[offsetAt:], uint32(len(a.Values)))
		a.Len++
	}
}

// EndList appends a list of what was appended to Children[0] since the last.
func (a *Array) EndList() {
	a.Offsets = appendInt(a.Offsets, a.Field.Width, a.Children[0].Len)
	a.grow(1, true)
}

// EndStruct appends a struct of the value last appended to each child.
func (a *Array) EndStruct() { a.grow(1, true) }

// EndMember appends, to a dense union, the value last appended to that child.
func (a *Array) EndMember(child int) {
	a.Values = append(a.Values, a.Field.TypeIDs[child])
	a.Offsets = appendInt(a.Offsets, 4, a.Children[child].Len-1)
	a.Len++
}

// AppendNulls appends count nulls.
func (a *Array) AppendNulls(count int) {
	if count == 0 {
		return
	}
	switch width := a.Field.Width; a.Field.Layout() {
	case LayoutBits:
		a.Values = appendBits(a.Values, a.Len, count, false)
	case LayoutFixed:
		a.Values = append(a.Values, make([]byte, count*width)...)
	case LayoutNull:
		a.Len = a.Len + count
		a.Nulls = a.Nulls + count
		return
	case LayoutUnion:
		for range count {
			a.Children[0].AppendNulls(1)
			a.EndMember(0)
		}
		return
	case LayoutStruct:
		for i := range a.Children {
			a.Children[i].AppendNulls(count)
		}
	default:
		// The last offset is repeated, twice as often in each step.
		for last, left := a.Offsets[a.Len*width:], count*width; left > 0; last = a.Offsets[a.Len*width:] {
			step := min(left, len(last))
			a.Offsets = append(a.Offsets, last[:step]...)
			left = left - step
		}
	}
	a.grow(count, false)
}

// Repeated makes an array of so many copies of the first value, which is not nested.
func (a *Array) Repeated(count int) (out Array) {
	out.Reset(a.Field)
	if value, _ := a.At(0); value == nil {
		out.AppendNulls(count)
	}
	for out.Len < count {
		switch a.Field.Layout() {
		case LayoutBytes:
			out.AppendBytes(a.Bytes(0))
		case LayoutBits:
			out.AppendFixed([]byte{a.Values[0] & 1})
		default:
			out.AppendFixed(a.Bytes(0))
		}
	}
	return out
}

// growByOne is grow(1, true), which text files call for every cell.
func (a *Array) growByOne() {
	if a.Nulls > 0 {
		if a.Len&7 == 0 {
			a.Validity = append(a.Validity, 0)
		}
		a.Validity[a.Len>>3] |= 1 << (a.Len & 7)
	}
	a.Len++
}

func (a *Array) grow(count int, valid bool) {
	if !valid {
		if a.Nulls == 0 {
			a.Validity = appendBits(a.Validity, 0, a.Len, true)
		}
		a.Nulls += count
	}
	if a.Nulls > 0 {
		a.Validity = appendBits(a.Validity, a.Len, count, valid)
	}
	a.Len += count
}

func appendBits(bitmap []byte, at, count int, set bool) []byte {
	var eight byte
	if set {
		eight = 0xff
	}
	for end := at + count; at < end; {
		if at%8 == 0 && end-at >= 8 {
			bitmap = append(bitmap, eight)
			at = at + 8
		} else {
			bitmap = appendBit(bitmap, at, set)
			at = at + 1
		}
	}
	return bitmap
}

func appendBit(bitmap []byte, i int, set bool) []byte {
	if i&7 == 0 {
		bitmap = append(bitmap, 0)
	}
	if set {
		bitmap[i>>3] |= 1 << (i & 7)
	}
	return bitmap
}

// AppendTextOrNull takes the empty text for a null, as an error column does.
func (a *Array) AppendTextOrNull(text string) {
	if text == "" {
		a.AppendNulls(1)
	} else {
		a.AppendBytes([]byte(text))
	}
}

// SetNull makes a null of a boolean or a value of fixed width that is none, and clears it.
func (a *Array) SetNull(i int) {
	if a.Nulls == 0 {
		a.Validity = appendBits(nil, 0, a.Len, true)
	}
	a.Nulls++
	a.Validity[i>>3] &^= 1 << (i & 7)
	if a.Field.Kind == Bool {
		a.Values[i>>3] &^= 1 << (i & 7)
	} else {
		clear(a.Bytes(i))
	}
}

// Resize is for a slice that is used again. It keeps what the memory held, and clears nothing.
func Resize[T any](items []T, length int) []T { return slices.Grow(items[:0], length)[:length] }

package arrowipc

// The methods here build an array of plain values, strings, lists or structs in place.

// Reset empties the array, and keeps its memory and that of its children.
func (a *Array) Reset(f *Field) {
	*a = Array{Field: f, Offsets: a.Offsets[:0], Values: a.Values[:0], Children: a.Children}
	if l := f.layout(); l == layoutBytes || l == layoutList {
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

// AppendBytes appends a string or binary value.
func (a *Array) AppendBytes(value []byte) {
	a.Values = append(a.Values, value...)
	a.Offsets = appendInt(a.Offsets, a.Field.Width, len(a.Values))
	a.grow(1, true)
}

// EndList appends a list of what was appended to Children[0] since the last.
func (a *Array) EndList() {
	a.Offsets = appendInt(a.Offsets, a.Field.Width, a.Children[0].Len)
	a.grow(1, true)
}

// EndStruct appends a struct of the value last appended to each child.
func (a *Array) EndStruct() { a.grow(1, true) }

// AppendNulls appends count nulls.
func (a *Array) AppendNulls(count int) {
	for range count {
		switch a.Field.layout() {
		case layoutBits:
			a.Values = appendBit(a.Values, a.Len, false)
		case layoutFixed:
			a.Values = append(a.Values, zeros[:a.Field.Width]...)
		case layoutNull:
			a.Len, a.Nulls = a.Len+1, a.Nulls+1
			continue
		case layoutStruct:
			for i := range a.Children {
				a.Children[i].AppendNulls(1)
			}
		default:
			a.Offsets = appendInt(a.Offsets, a.Field.Width, a.offset(a.Len))
		}
		a.grow(1, false)
	}
}

func (a *Array) grow(count int, valid bool) {
	if valid && a.Nulls == 0 {
		a.Len += count
		return
	}
	if a.Nulls == 0 {
		for i := range a.Len {
			a.Validity = appendBit(a.Validity, i, true)
		}
	}
	for range count {
		a.Validity = appendBit(a.Validity, a.Len, valid)
		a.Len++
	}
	if !valid {
		a.Nulls += count
	}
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

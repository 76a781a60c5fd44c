package table

// Size is the bytes of the array's buffers and dictionaries.
func (a *Array) Size() int {
	own, dictionaries := a.sizes()
	return own + dictionaries
}

// RowsSize is Size without the dictionaries.
func (a *Array) RowsSize() int {
	own, _ := a.sizes()
	return own
}

// Size is the bytes of the buffers, without dictionaries.
func (t *Table) Size() int {
	size := 0
	for _, batch := range t.Batches {
		own, _ := sizeOf(batch.Columns)
		size += own
	}
	return size
}

// FullSize is Size with the dictionaries.
func (t *Table) FullSize() int { return t.Size() + t.dictionarySize() }

func (t *Table) dictionarySize() int {
	size := 0
	for _, batch := range t.Batches {
		_, dictionaries := sizeOf(batch.Columns)
		size = max(size, dictionaries)
	}
	return size
}

// sizeOf adds up the buffers of the arrays, and those of their dictionaries.
func sizeOf(arrays []Array) (own, dictionaries int) {
	for i := range arrays {
		rows, values := arrays[i].sizes()
		own += rows
		dictionaries += values
	}
	return own, dictionaries
}

func (a *Array) sizes() (own, dictionaries int) {
	own, dictionaries = sizeOf(a.Children)
	own += len(a.Validity) + len(a.Offsets) + len(a.Values)
	for _, buffer := range a.Heap {
		own += len(buffer)
	}
	if a.Dictionary != nil {
		dictionaries += a.Dictionary.Size()
	}
	return own, dictionaries
}

// AppendBuffers appends those of the array itself, in the order that Arrow gives them.
func (a *Array) AppendBuffers(buffers [][]byte) [][]byte {
	switch a.Field.Layout() {
	case LayoutBits, LayoutFixed, LayoutDictionary, LayoutViews:
		return append(append(buffers, a.Validity, a.Values), a.Heap...)
	case LayoutBytes, LayoutListView:
		return append(buffers, a.Validity, a.Offsets, a.Values)
	case LayoutList:
		return append(buffers, a.Validity, a.Offsets)
	case LayoutFixedList, LayoutStruct:
		return append(buffers, a.Validity)
	case LayoutUnion:
		if a.Field.Dense {
			return append(buffers, a.Values, a.Offsets)
		}
		return append(buffers, a.Values)
	default:
		return buffers
	}
}

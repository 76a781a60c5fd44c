package table

// Size is the bytes of the array's buffers and dictionaries.
func (a *Array) Size() int {
	own, dictionaries := sizeOf([]Array{*a})
	return own + dictionaries
}

// RowsSize is Size without the dictionaries.
func (a *Array) RowsSize() int {
	own, _ := sizeOf([]Array{*a})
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
		a := &arrays[i]
		for _, buffer := range a.AppendBuffers(nil) {
			own += len(buffer)
		}
		childOwn, childDictionaries := sizeOf(a.Children)
		own = own + childOwn
		dictionaries = dictionaries + childDictionaries
		if a.Dictionary != nil {
			valuesOwn, inner := sizeOf([]Array{*a.Dictionary})
			dictionaries += valuesOwn + inner
		}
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

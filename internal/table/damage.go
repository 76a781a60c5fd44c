package table

// Damage says what would make an accessor leave the array's buffers, or "". Its
// dictionary, if it has one, will hold so many values.
func (a *Array) Damage(dictionaryLength int) string {
	switch a.Field.Layout() {
	case LayoutBytes:
		return offsetDamage(a, len(a.Values))
	case LayoutList:
		return offsetDamage(a, a.Children[0].Len)
	case LayoutViews:
		return viewDamage(a)
	case LayoutListView:
		return listViewDamage(a)
	case LayoutFixedList:
		return childDamage(a, a.Len*a.Field.Size)
	case LayoutStruct:
		return childDamage(a, a.Len)
	case LayoutUnion:
		return unionDamage(a)
	case LayoutRunEnd:
		return runDamage(a)
	case LayoutDictionary:
		return indexDamage(a, dictionaryLength)
	default:
		return ""
	}
}

const badOffset = "an offset is out of range"

func offsetDamage(a *Array, limit int) string {
	previous := 0
	for i := range a.Len + 1 {
		offset := a.offset(i)
		if offset < previous || offset > limit {
			return badOffset
		}
		previous = offset
	}
	return ""
}

func within(offset, size, limit int) bool {
	return offset >= 0 && size >= 0 && offset <= limit && size <= limit-offset
}

func viewDamage(a *Array) string {
	for i := range a.Len {
		size, buffer, offset := a.view(i)
		if !a.Marked(i) || (0 <= size && size <= viewInlined) {
			continue
		}
		if buffer < 0 || buffer >= len(a.Heap) || !within(offset, size, len(a.Heap[buffer])) {
			return "a view is out of range"
		}
	}
	return ""
}

func listViewDamage(a *Array) string {
	for i := range a.Len {
		if a.Marked(i) && !within(a.offset(i), int(a.Int(i)), a.Children[0].Len) {
			return badOffset
		}
	}
	return ""
}

func childDamage(a *Array, length int) string {
	for i := range a.Children {
		if a.Children[i].Len < length {
			return "its nested values are too few"
		}
	}
	return ""
}

func unionDamage(a *Array) string {
	for i := range a.Len {
		if child, j := a.member(i); child < 0 || !within(j, 1, a.Children[child].Len) {
			return "a union value is out of range"
		}
	}
	if a.Field.Dense {
		return ""
	}
	return childDamage(a, a.Len)
}

func runDamage(a *Array) string {
	ends, end := &a.Children[0], int64(0)
	for i := range ends.Len {
		if ends.Int(i) <= end {
			return "its runs are out of order"
		}
		end = ends.Int(i)
	}
	if ends.Nulls > 0 || end < int64(a.Len) || a.Children[1].Len < ends.Len {
		return "its runs do not cover its rows"
	}
	return ""
}

func indexDamage(a *Array, length int) string {
	for i := range a.Len {
		if a.Marked(i) && !within(a.Index(i), 1, length) {
			return "a dictionary index is out of range"
		}
	}
	return ""
}

package table

import "slices"

// Merger moves the dictionary columns of a series of batches onto one
// dictionary each. The batches must be written only after Finish. Both
// methods may call [Fail].
type Merger struct {
	// usedOnly leaves out values that no row has. Otherwise they stay, and so
	// does their order, which is part of a pandas categorical.
	usedOnly bool

	columns []*mergedDictionary
	next    int
}

type mergedDictionary struct {
	field  *Field
	values *Array
	codes  map[string]int
	// added holds copies of the new values, so that no source is kept alive.
	added []span
}

// Merge returns the batch with its indices recoded.
func (m *Merger) Merge(batch Batch) Batch {
	m.next = 0
	return Batch{batch.Rows, m.mergeAll(batch.Columns)}
}

func (m *Merger) mergeAll(arrays []Array) []Array {
	arrays = slices.Clone(arrays)
	for i := range arrays {
		a := &arrays[i]
		a.Children = m.mergeAll(a.Children)
		if a.Dictionary == nil {
			continue
		}
		if m.next == len(m.columns) {
			m.columns = append(m.columns, &mergedDictionary{
				field:  a.Field,
				values: new(Array),
				codes:  map[string]int{},
			})
		}
		column := m.columns[m.next]
		m.next++
		// Dictionaries inside this one get the following slots.
		source := &m.mergeAll([]Array{*a.Dictionary})[0]
		column.recode(a, source, a.Dictionary, m.usedOnly)
	}
	return arrays
}

// recode points a at the merged dictionary. Values are copied from source, and
// compared in original, whose own inner dictionaries can already be read.
func (d *mergedDictionary) recode(a, source, original *Array, usedOnly bool) {
	g := newGatherer()
	var fresh []span
	var key []byte
	codes := make(map[int]int)
	codeOf := func(index int) int {
		code, known := codes[index]
		if known {
			return code
		}
		key = appendKey(key[:0], original, index)
		code, known = d.codes[string(key)]
		if !known {
			code = len(d.codes)
			d.checkRoom(code)
			d.codes[string(key)] = code
			fresh = g.appendSpan(fresh, span{source, index, index + 1})
		}
		codes[index] = code
		return code
	}
	if !usedOnly {
		for index := range original.Len {
			codeOf(index)
		}
	}
	indices := make([]byte, 0, len(a.Values)+8)
	for i := range a.Len {
		code := 0
		if a.Marked(i) {
			code = codeOf(a.Index(i))
		}
		indices = appendInt(indices, a.Field.Width, code)
	}
	if len(fresh) > 0 {
		// A lone span would be shared and not copied.
		added := g.gather(source.Field, append(fresh, span{source, 0, 0}))
		d.added = append(d.added, span{&added, 0, added.Len})
	}
	a.Values = indices
	a.Dictionary = d.values
}

func (d *mergedDictionary) checkRoom(code int) {
	bits := 8 * d.field.Width
	if d.field.Signed {
		bits--
	}
	if code>>bits > 0 {
		Fail("column %q has more distinct values than its type, %s, can hold; "+
			"give it a wider index type, or write another format",
			d.field.Name, d.field.Type())
	}
}

// Finish fills the dictionaries of all batches so far.
func (m *Merger) Finish() {
	for _, d := range m.columns {
		*d.values = newGatherer().gather(d.field.Values, d.added)
	}
}

// appendKey appends bytes that are equal exactly for equal values.
func appendKey(key []byte, a *Array, i int) []byte {
	if a.Field.Kind == Union {
		child, j := a.member(i)
		return appendKey(append(key, byte(child)), &a.Children[child], j)
	}
	a, i = a.At(i)
	if a == nil {
		return append(key, 0)
	}
	key = append(key, 1)
	switch a.Field.Layout() {
	case LayoutBits:
		return AppendJSON(key, a, i)
	case LayoutStruct:
		for c := range a.Children {
			key = appendKey(key, &a.Children[c], i)
		}
		return key
	case LayoutList, LayoutListView, LayoutFixedList:
		from, to := a.Items(i)
		key = appendInt(key, 8, to-from)
		for j := from; j < to; j++ {
			key = appendKey(key, &a.Children[0], j)
		}
		return key
	default:
		return append(appendInt(key, 8, len(a.Bytes(i))), a.Bytes(i)...)
	}
}

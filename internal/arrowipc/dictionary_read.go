package arrowipc

// dictionary is the current values under one dictionary id.
type dictionary struct {
	values *Array
	// deltas wait to be joined to values, so that many of them cost one copy.
	deltas []span
	length int
}

// dictionaryOf starts out empty: an all-null column may come before its dictionary.
func (d *decoder) dictionaryOf(f *Field) *dictionary {
	if d.dictionaries[f.dictionaryID] == nil {
		empty := (&gatherer{budget: &d.budget}).gather(f.Values, nil)
		d.setDictionary(f.dictionaryID, &empty)
	}
	return d.dictionaries[f.dictionaryID]
}

func (d *decoder) setDictionary(id int, values *Array) {
	if d.dictionaries == nil {
		d.dictionaries = map[int]*dictionary{}
	}
	d.dictionaries[id] = &dictionary{values: values, length: values.Len}
}

func (d *decoder) readDictionary(header table, body []byte) {
	id := header.int(dictionaryID, 8, 0)
	sharers := d.schema.dictionaries[id]
	if len(sharers) == 0 {
		fail("it holds a dictionary that no column uses")
	}
	before := d.budget.spent
	values := &d.readBatch(header.child(dictionaryData), body, []*Field{sharers[0].Values}, nil).Columns[0]
	// Each column gets its own copy when written.
	d.budget.spend((d.budget.spent - before) * (len(sharers) - 1))

	current := d.dictionaries[id]
	if current != nil && header.bool(dictionaryIsDelta) {
		current.deltas = append(current.deltas, span{values, 0, values.Len})
		current.length += values.Len
		return
	}
	if current != nil {
		d.joinDeltas(current)
	}
	d.setDictionary(id, values)
}

// joinDeltas extends the values in place. Batches that were read earlier stay
// right, as their indices point into the unchanged start.
func (d *decoder) joinDeltas(dict *dictionary) {
	if len(dict.deltas) == 0 {
		return
	}
	spans := append([]span{{dict.values, 0, dict.values.Len}}, dict.deltas...)
	*dict.values = (&gatherer{budget: &d.budget}).gather(dict.values.Field, spans)
	dict.deltas = nil
}

func (d *decoder) joinAllDeltas() {
	for _, dict := range d.dictionaries {
		d.joinDeltas(dict)
	}
}

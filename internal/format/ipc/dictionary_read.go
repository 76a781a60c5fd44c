package ipc

import "github.com/volley-inference/volley/internal/table"

// dictionary is the current values under one dictionary id.
type dictionary struct {
	values *table.Array
	// deltas wait to be joined to values, so that many of them cost one copy.
	deltas []*table.Array
	length int
}

// dictionaryOf starts out empty: an all-null column may come before its dictionary.
func (d *decoder) dictionaryOf(f *table.Field) *dictionary {
	if d.dictionaries[f.DictionaryID] == nil {
		empty := table.Join(f.Values, nil, &d.budget)
		d.setDictionary(f.DictionaryID, &empty)
	}
	return d.dictionaries[f.DictionaryID]
}

func (d *decoder) setDictionary(id int, values *table.Array) {
	if d.dictionaries == nil {
		d.dictionaries = map[int]*dictionary{}
	}
	d.dictionaries[id] = &dictionary{values: values, length: values.Len}
}

func (d *decoder) readDictionary(header flatTable, body []byte) {
	id := header.int(dictionaryID, 8, 0)
	sharers := d.schema.Dictionaries[id]
	if len(sharers) == 0 {
		table.Fail("it holds a dictionary that no column uses")
	}
	before := d.budget.Spent
	values := &d.readBatch(header.child(dictionaryData), body, []*table.Field{sharers[0].Values}, nil).Columns[0]
	// Each column gets its own copy when written.
	d.budget.Spend((d.budget.Spent - before) * (len(sharers) - 1))

	current := d.dictionaries[id]
	if current != nil && header.bool(dictionaryIsDelta) {
		if d.inFile && len(current.deltas) == 0 {
			// The batches before this one may be in use, so they keep the values that they have.
			current.values = new(*current.values)
		}
		current.deltas = append(current.deltas, values)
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
	pieces := append([]*table.Array{dict.values}, dict.deltas...)
	*dict.values = table.Join(dict.values.Field, pieces, &d.budget)
	dict.deltas = nil
}

func (d *decoder) joinAllDeltas() {
	for _, dict := range d.dictionaries {
		d.joinDeltas(dict)
	}
}

package table

import (
	"bytes"
	"slices"
)

// Clone copies the table, so that it shares no buffer with any other.
func (t *Table) Clone() Table {
	c := cloner{}
	out := Table{Schema: t.Schema, Metadata: t.Metadata, Batches: make([]Batch, len(t.Batches))}
	for i, batch := range t.Batches {
		out.Batches[i] = Batch{Rows: batch.Rows, Columns: c.cloneAll(batch.Columns)}
	}
	return out
}

// CloneRows copies the batch, but for its dictionaries.
func (b Batch) CloneRows() Batch {
	return Batch{Rows: b.Rows, Columns: cloner(nil).cloneAll(b.Columns)}
}

// cloner has the copy of each dictionary, as many batches may share one. A nil cloner copies none.
type cloner map[*Array]*Array

func (c cloner) cloneAll(arrays []Array) []Array {
	copies := slices.Clone(arrays)
	for i := range copies {
		c.detach(&copies[i])
	}
	return copies
}

func (c cloner) detach(a *Array) {
	a.Validity = bytes.Clone(a.Validity)
	a.Offsets = bytes.Clone(a.Offsets)
	a.Values = bytes.Clone(a.Values)
	a.Children = c.cloneAll(a.Children)
	a.Heap = slices.Clone(a.Heap)
	for i, buffer := range a.Heap {
		a.Heap[i] = bytes.Clone(buffer)
	}
	if a.Dictionary == nil || c == nil {
		return
	}
	if c[a.Dictionary] == nil {
		c[a.Dictionary] = &c.cloneAll([]Array{*a.Dictionary})[0]
	}
	a.Dictionary = c[a.Dictionary]
}

// Clone copies the array, so that it shares no buffer with any other.
func (a *Array) Clone() Array { return cloner{}.cloneAll([]Array{*a})[0] }

package table

import "math"

func newGatherer() *gatherer { return &gatherer{budget: &Budget{Limit: math.MaxInt32}} }

// EmptyBatch makes a batch of no rows.
func EmptyBatch(fields []*Field) Batch {
	return newGatherer().take(Batch{}, fields, nil)
}

// Nulls makes an array of nothing but nulls.
func Nulls(f *Field, count int) Array { return newGatherer().gather(f, []span{{nil, 0, count}}) }

func (g *gatherer) take(batch Batch, fields []*Field, ranges []Range) Batch {
	out := Batch{Columns: make([]Array, len(fields))}
	for _, r := range ranges {
		out.Rows += r.To - r.From
	}
	spans := make([]span, len(ranges))
	for c, field := range fields {
		for i, r := range ranges {
			spans[i] = span{&batch.Columns[c], r.From, r.To}
		}
		out.Columns[c] = g.gather(field, spans)
	}
	return out
}

// Convert copies a batch into fields that hold the same values in another
// layout: strings for string views or dictionaries, lists for large lists.
func Convert(batch Batch, fields []*Field) (_ Batch, err error) {
	defer Catch(&err)
	return newGatherer().take(batch, fields, []Range{{0, batch.Rows}}), nil
}

// Concat joins batches of the same fields, which hold no dictionary. A lone one is not copied.
func Concat(batches []Batch, fields []*Field) (out Batch, err error) {
	if len(batches) == 1 {
		return batches[0], nil
	}
	defer Catch(&err)
	g := newGatherer()
	spans := make([]span, len(batches))
	for c, field := range fields {
		for i, batch := range batches {
			spans[i] = span{&batch.Columns[c], 0, batch.Rows}
		}
		out.Columns = append(out.Columns, g.gather(field, spans))
		out.Rows = out.Columns[c].Len
	}
	return out, nil
}

// Repeat copies rows in any order and number. It fails if the copy would pass maxBytes.
func (b Batch) Repeat(ranges []Range, maxBytes int) (_ Batch, err error) {
	defer Catch(&err)
	fields := make([]*Field, len(b.Columns))
	for i := range b.Columns {
		fields[i] = b.Columns[i].Field
	}
	return (&gatherer{budget: &Budget{Limit: maxBytes}}).take(b, fields, ranges), nil
}

// Take copies the given rows, which ascend and count through all batches. It
// fails if the copy would pass maxBytes.
func (t *Table) Take(ranges []Range, maxBytes int) (_ *Table, err error) {
	defer Catch(&err)
	g := gatherer{budget: &Budget{Limit: maxBytes}}
	out := &Table{Schema: t.Schema, Metadata: t.Metadata}
	start := 0
	for _, batch := range t.Batches {
		var local []Range
		end := start + batch.Rows
		for len(ranges) > 0 && ranges[0].From < end && batch.Rows > 0 {
			local = append(local, Range{max(ranges[0].From, start) - start, min(ranges[0].To, end) - start})
			if ranges[0].To > end {
				break
			}
			ranges = ranges[1:]
		}
		start = end
		if len(local) > 0 {
			out.Batches = append(out.Batches, g.take(batch, t.Schema.Fields, local))
		}
	}
	return out, nil
}

// DropUnusedValues shrinks dictionaries to the values that the rows have.
func (t *Table) DropUnusedValues() (err error) {
	defer Catch(&err)
	for i, batch := range t.Batches {
		m := Merger{usedOnly: true}
		t.Batches[i] = m.Merge(batch)
		m.Finish()
	}
	return nil
}

// Part is Take for a piece of about maxBytes. It fails for rows that are far
// larger, and cuts down a dictionary that would fill the piece.
func (t *Table) Part(rows Range, maxBytes int) (*Table, error) {
	part, err := t.Take([]Range{rows}, min(4*maxBytes+1<<20, MaxBytes))
	if err == nil && part.dictionarySize() > maxBytes/2 {
		err = part.DropUnusedValues()
	}
	return part, err
}

// Join copies arrays of one type into one. It calls [Fail] past the budget.
func Join(f *Field, arrays []*Array, budget *Budget) Array {
	spans := make([]span, len(arrays))
	for i, a := range arrays {
		spans[i] = span{a, 0, a.Len}
	}
	return (&gatherer{budget: budget}).gather(f, spans)
}

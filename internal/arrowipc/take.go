package arrowipc

import (
	"fmt"
	"math"
)

func newGatherer() *gatherer { return &gatherer{budget: &budget{limit: math.MaxInt32}} }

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
	defer catch(&err)
	return newGatherer().take(batch, fields, []Range{{0, batch.Rows}}), nil
}

// Concat joins batches of the same fields, which hold no dictionary. A lone one is not copied.
func Concat(batches []Batch, fields []*Field) (out Batch, err error) {
	if len(batches) == 1 {
		return batches[0], nil
	}
	defer catch(&err)
	g, spans := newGatherer(), make([]span, len(batches))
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
	defer catch(&err)
	fields := make([]*Field, len(b.Columns))
	for i := range b.Columns {
		fields[i] = b.Columns[i].Field
	}
	return (&gatherer{budget: &budget{limit: maxBytes}}).take(b, fields, ranges), nil
}

// Take copies the given rows, which ascend and count through all batches. It
// fails if the copy would pass maxBytes.
func (s *Stream) Take(ranges []Range, maxBytes int) (_ *Stream, err error) {
	defer catch(&err)
	g := gatherer{budget: &budget{limit: maxBytes}}
	out := &Stream{Schema: s.Schema, Metadata: s.Metadata}
	start := 0
	for _, batch := range s.Batches {
		var local []Range
		end := start + batch.Rows
		for len(ranges) > 0 && ranges[0].From < end && batch.Rows > 0 {
			local = append(local, Range{max(ranges[0].From, start) - start, min(ranges[0].To, end) - start})
			if ranges[0].To > end {
				break
			}
			ranges = ranges[1:]
		}
		if start = end; len(local) > 0 {
			out.Batches = append(out.Batches, g.take(batch, s.Schema.Fields, local))
		}
	}
	return out, nil
}

// RowTooLargeError names a row that does not fit in a message, even alone.
type RowTooLargeError struct{ Row, Limit int }

func (e *RowTooLargeError) Error() string {
	return fmt.Sprintf("row %d does not fit in a message of %d bytes", e.Row+1, e.Limit)
}

// Split writes the rows, in order, as streams of at most limits.Bytes and
// limits.Rows each. The same stream always splits the same way. standIn, if
// set, gives the stream to yield for a row that does not fit even alone.
func (s *Stream) Split(limits Limits, yield func(rows Range, data []byte) error, standIn func(row int) ([]byte, error)) error {
	rows := s.Rows()
	if rows == 0 {
		data := AppendStream(nil, &Stream{Schema: s.Schema, Metadata: s.Metadata})
		if len(data) > limits.Bytes {
			return fmt.Errorf("the schema does not fit in a message of %d bytes", limits.Bytes)
		}
		return yield(Range{}, data)
	}
	count := limits.Rows
	if size := s.Size(); size > limits.Bytes {
		count = min(count, rowsToFill(rows, size, limits.Bytes))
	}
	for from := 0; from < rows; {
		part := Range{from, from + min(count, rows-from)}
		data := s.EncodeRows(part, limits.Bytes)
		taken := part.To - part.From
		if taken == 1 && (data == nil || len(data) > limits.Bytes) {
			if standIn == nil {
				return &RowTooLargeError{Row: from, Limit: limits.Bytes}
			}
			var err error
			if data, err = standIn(from); err != nil {
				return err
			}
		}
		switch {
		case data == nil:
			count = taken / 2
		case len(data) > limits.Bytes && taken > 1:
			count = rowsToFill(taken, len(data), limits.Bytes)
		default:
			if err := yield(part, data); err != nil {
				return err
			}
			from, count = part.To, min(limits.Rows, max(taken, rowsToFill(taken, len(data), limits.Bytes)))
		}
	}
	return nil
}

// rowsToFill aims a little low, as rows differ in size.
func rowsToFill(rows, size, limit int) int {
	return max(1, int(0.9*float64(rows)*float64(limit)/float64(size)))
}

// EncodeRows writes some rows as a stream. It returns nil for rows that are far
// larger than maxBytes.
func (s *Stream) EncodeRows(rows Range, maxBytes int) []byte {
	part, err := s.Take([]Range{rows}, min(4*maxBytes+1<<20, math.MaxInt32))
	if err != nil {
		return nil
	}
	if part.dictionarySize() > maxBytes/2 && part.DropUnusedValues() != nil {
		return nil
	}
	return AppendStream(nil, part)
}

// DropUnusedValues shrinks dictionaries to the values that the rows have.
func (s *Stream) DropUnusedValues() (err error) {
	defer catch(&err)
	for i, batch := range s.Batches {
		m := merger{usedOnly: true}
		s.Batches[i] = m.merge(batch)
		m.finish()
	}
	return nil
}

// Size is the bytes of the array's buffers and dictionaries.
func (a *Array) Size() int {
	own, dictionaries := sizeOf([]Array{*a})
	return own + dictionaries
}

// Size is the bytes of the buffers, without dictionaries.
func (s *Stream) Size() int {
	size := 0
	for _, batch := range s.Batches {
		own, _ := sizeOf(batch.Columns)
		size += own
	}
	return size
}

func (s *Stream) dictionarySize() int {
	size := 0
	for _, batch := range s.Batches {
		_, dictionaries := sizeOf(batch.Columns)
		size = max(size, dictionaries)
	}
	return size
}

// sizeOf adds up the buffers of the arrays, and those of their dictionaries.
func sizeOf(arrays []Array) (own, dictionaries int) {
	for i := range arrays {
		a := &arrays[i]
		for _, buffer := range a.appendBuffers(nil) {
			own += len(buffer)
		}
		childOwn, childDictionaries := sizeOf(a.Children)
		own, dictionaries = own+childOwn, dictionaries+childDictionaries
		if a.dictionary != nil {
			valuesOwn, inner := sizeOf([]Array{*a.dictionary})
			dictionaries += valuesOwn + inner
		}
	}
	return own, dictionaries
}

package parquet

import (
	"bytes"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

// leaf reads one of Parquet's columns: the values at the bottom of a field, and the
// levels that say where they belong.
type leaf struct {
	field *table.Field
	levels
	// index is its place among a row group's columns.
	index      int
	physical   format.Type
	fixedWidth int
	// isJulian says that old days are counted as Spark once did, and isUTC in which zone.
	isJulian, isUTC bool

	pages pages
	// valuesLeft counts the entries in the row group's pages that are still to come.
	valuesLeft int64
	dictionary dictionary

	// page is decoded. Its first usedEntries and usedValues have been taken.
	page                    entries
	usedEntries, usedValues int
	// taken is the rows last read.
	taken entries
}

// entries is a stretch of a column. Only an entry at the highest definition has a value.
type entries struct {
	count int
	// Levels that can only be 0 are left out.
	repetitions, definitions []byte
	// isIndexed says that the values are indices into the dictionary.
	isIndexed bool
	indices   []int32
	values    values
}

// open goes to a row group.
func (l *leaf) open(file *io.SectionReader, chunk columnChunk, maxBuffer int) error {
	l.valuesLeft = chunk.Values
	l.dictionary.reset(l.width())
	l.page.count = 0
	l.usedEntries = 0
	if err := l.pages.open(file, chunk, maxBuffer); err != nil || l.valuesLeft <= 0 {
		return err
	}
	return l.nextPage()
}

// nextPage reads up to a page of data.
func (l *leaf) nextPage() error {
	l.pages.buffers = spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(l.pages.buffers)
	for {
		header, body, err := l.pages.next()
		switch {
		case err != nil:
			return err
		case header.Type == format.DataPage:
			return l.decodeV1(&header, body)
		case header.Type == format.DataPageV2:
			return l.decodeV2(&header, body)
		case header.Type == format.DictionaryPage:
			if err := l.decodeDictionary(&header, body); err != nil {
				return err
			}
		}
	}
}

func (l *leaf) decodeDictionary(header *pageHeader, body []byte) error {
	data, err := l.pages.unpack(body, header.PlainBytes)
	if err != nil {
		return err
	}
	l.dictionary.reset(l.width())
	if err := l.dictionary.decode(l, data, format.Plain, int(header.Dictionary.Values)); err != nil {
		return err
	}
	return l.convert(&l.dictionary.values)
}

func (l *leaf) decodeV1(header *pageHeader, body []byte) error {
	data, err := l.pages.unpack(body, header.PlainBytes)
	if err != nil {
		return err
	}
	p, v1 := &l.page, header.V1
	p.count = int(v1.Values)
	p.repetitions, data, err = cutLevels(p.repetitions, data, v1.RepetitionEncoding, l.repetition, p.count)
	if err != nil {
		return err
	}
	p.definitions, data, err = cutLevels(p.definitions, data, v1.DefinitionEncoding, l.present, p.count)
	if err != nil {
		return err
	}
	return l.decodeValues(data, v1.Encoding)
}

// decodeV2 reads a page whose levels are never compressed.
func (l *leaf) decodeV2(header *pageHeader, body []byte) (err error) {
	p, v2 := &l.page, header.V2
	p.count = int(v2.Values)
	levelBytes := int(v2.RepetitionBytes) + int(v2.DefinitionBytes)
	if min(v2.RepetitionBytes, v2.DefinitionBytes) < 0 || levelBytes > len(body) {
		return errPage
	}
	p.repetitions, err = decodeLevels(p.repetitions, body[:v2.RepetitionBytes], l.repetition, p.count)
	if err != nil {
		return err
	}
	p.definitions, err = decodeLevels(p.definitions, body[v2.RepetitionBytes:levelBytes], l.present, p.count)
	if err != nil {
		return err
	}
	data := body[levelBytes:]
	if v2.IsCompressed.V || !v2.IsCompressed.Valid {
		data, err = l.pages.unpack(data, header.PlainBytes-int32(levelBytes))
		if err != nil {
			return err
		}
	}
	return l.decodeValues(data, v2.Encoding)
}

func (l *leaf) decodeValues(data []byte, code format.Encoding) (err error) {
	p := &l.page
	l.valuesLeft -= int64(p.count)
	l.usedEntries = 0
	l.usedValues = 0
	count := l.valuesAmong(0, p.count)
	p.isIndexed = code == format.RLEDictionary || code == format.PlainDictionary //nolint:staticcheck // Files have it.
	if p.isIndexed {
		p.indices, err = decodeIndices(p.indices, data, count)
		return err
	}
	if err := p.values.decode(l, data, code, count); err != nil {
		return err
	}
	return l.convert(&p.values)
}

// valuesAmong counts those of the page's entries from..to that have one.
func (l *leaf) valuesAmong(from, to int) int {
	if l.present == 0 {
		return to - from
	}
	return bytes.Count(l.page.definitions[from:to], []byte{l.present})
}

var errRowCount = errors.New("it has other rows than the footer promises; the file is damaged")

// read replaces what was taken with the next rows. A row may go on in the next page.
func (l *leaf) read(rows int) error {
	t := &l.taken
	t.count = 0
	t.repetitions = t.repetitions[:0]
	t.definitions = t.definitions[:0]
	t.isIndexed = l.field.Kind == table.Dictionary
	t.indices = t.indices[:0]
	t.values.reset(l.width())
	for {
		end, begun := l.endOfRows(rows)
		rows -= begun
		if err := l.take(end); err != nil {
			return err
		}
		mayGoOn := end == l.page.count && l.repetition > 0 && l.valuesLeft > 0
		switch {
		case rows == 0 && !mayGoOn:
			return nil
		case l.valuesLeft <= 0:
			return errRowCount
		}
		if err := l.nextPage(); err != nil {
			return err
		}
	}
}

// endOfRows finds the entry in the page at which so many more rows have ended.
func (l *leaf) endOfRows(rows int) (end, begun int) {
	if l.repetition == 0 {
		begun = min(rows, l.page.count-l.usedEntries)
		return l.usedEntries + begun, begun
	}
	for end = l.usedEntries; end < l.page.count; end++ {
		if l.page.repetitions[end] > 0 {
			continue
		}
		if begun == rows {
			break
		}
		begun++
	}
	return end, begun
}

// take moves the page's entries up to end.
func (l *leaf) take(end int) (err error) {
	t, p := &l.taken, &l.page
	if end == l.usedEntries {
		return nil
	}
	t.count += end - l.usedEntries
	if t.count > maxPageValues {
		return errTooLarge
	}
	if l.repetition > 0 {
		t.repetitions = append(t.repetitions, p.repetitions[l.usedEntries:end]...)
	}
	if l.present > 0 {
		t.definitions = append(t.definitions, p.definitions[l.usedEntries:end]...)
	}
	from := l.usedValues
	to := from + l.valuesAmong(l.usedEntries, end)
	l.usedEntries = end
	l.usedValues = to
	switch {
	case t.isIndexed && p.isIndexed:
		t.indices = append(t.indices, p.indices[from:to]...)
		err = checkIndices(p.indices[from:to], l.dictionary.count())
	case t.isIndexed:
		t.indices, err = l.dictionary.appendIndices(t.indices, &p.values, from, to)
	case p.isIndexed:
		err = t.values.appendChosen(&l.dictionary.values, p.indices[from:to])
	default:
		err = t.values.appendRange(&p.values, from, to)
	}
	return err
}

// hasMore says that the row group has entries that were not taken.
func (l *leaf) hasMore() bool { return l.usedEntries < l.page.count || l.valuesLeft > 0 }

// memoryOf estimates the memory of the open row group's values.
func (l *leaf) memoryOf(chunk columnChunk) float64 {
	each := float64(l.width())
	if count := l.dictionary.count(); each == 0 && count > 0 && l.field.Kind != table.Dictionary {
		each = float64(len(l.dictionary.data)) / float64(count)
	}
	return max(float64(chunk.PlainBytes), each*float64(chunk.Values))
}

package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

const (
	maxFooterBytes = 256 << 20
	maxPageBytes   = 1 << 30
	maxSchemaNodes = 1 << 16

	byteStreamSplit = 9
	rewriteAdvice   = "rewrite the file with pyarrow's defaults: pq.write_table(pq.read_table(OLD), NEW)"
)

func newSkimmer(file io.ReaderAt, from, size int64, visit func([]int, int64)) *skimmer {
	return &skimmer{in: bufio.NewReader(io.NewSectionReader(file, from, size)), left: size, visit: visit}
}

func checkFooter(file io.ReaderAt, size int64) error {
	var trailer [8]byte
	if n, err := file.ReadAt(trailer[:], max(0, size-8)); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if n < 8 || string(trailer[4:]) != "PAR1" {
		return errors.New("it does not end as Parquet does; it is cut short, or still being written")
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if length > min(size-12, maxFooterBytes) {
		return errors.New("its footer is damaged")
	}
	var children int64
	s := newSkimmer(file, size-8-length, length, func(path []int, value int64) {
		// FileMetaData.schema, then SchemaElement.num_children.
		if slices.Equal(path, []int{2, 5}) {
			children += min(max(value, -value), maxSchemaNodes+1)
		}
	})
	s.in = bufio.NewReaderSize(s.in, 1<<20)
	if s.skimStruct() != nil || children > maxSchemaNodes {
		return fmt.Errorf("its footer is damaged, or has more than %d columns", maxSchemaNodes)
	}
	return nil
}

// checkLists refuses what the library would flatten in silence.
func checkLists(group *schema.GroupNode) error {
	for i := range group.NumFields() {
		child, ok := group.Field(i).(*schema.GroupNode)
		if !ok {
			continue
		}
		isRepeated := child.RepetitionType() == parquet.Repetitions.Repeated
		if isRepeated && child.ConvertedType() == schema.ConvertedTypes.List {
			return fmt.Errorf(
				"column %q has nested lists in the two-level form of old writers, which is not supported; %s",
				child.Path(), rewriteAdvice)
		}
		if err := checkLists(child); err != nil {
			return err
		}
	}
	return nil
}

// checkChunk vets a column's pages before the library reads them.
func checkChunk(file io.ReaderAt, size int64, chunk *metadata.ColumnChunkMetaData) error {
	if _, err := compress.GetCodec(chunk.Compression()); err != nil {
		return fmt.Errorf("its compression, %s, is not supported; %s", chunk.Compression(), rewriteAdvice)
	}
	if slices.Contains(chunk.Encodings(), parquet.Encoding(byteStreamSplit)) {
		return errors.New("its encoding, BYTE_STREAM_SPLIT, is not supported; " + rewriteAdvice)
	}
	from := chunk.DataPageOffset()
	length := chunk.TotalCompressedSize()
	dictionary := chunk.DictionaryPageOffset()
	if chunk.HasDictionaryPage() && dictionary > 0 && (dictionary < from || from == 0) {
		from = dictionary
	}
	if from < 0 || length < 0 || from > size || length > size-from {
		return errors.New("its place in the file is damaged")
	}
	for values := int64(0); values < chunk.NumValues(); {
		page, err := checkPage(file, from, size-from)
		if err != nil {
			return err
		}
		from = from + page.length
		values = values + page.values
	}
	return nil
}

type pageHeader struct {
	length, values int64

	plainSize, size, checksum, dictionaryValues int64
	hasChecksum                                 bool
}

// note takes the fields of parquet.thrift's PageHeader.
func (h *pageHeader) note(path []int, value int64) {
	switch {
	case len(path) == 1 && path[0] == 2:
		h.plainSize = value
	case len(path) == 1 && path[0] == 3:
		h.size = value
	case len(path) == 1 && path[0] == 4:
		h.checksum = value
		h.hasChecksum = true
	case len(path) == 2 && path[0] == 7 && path[1] == 1:
		h.dictionaryValues = value
	case len(path) == 2 && path[1] == 1:
		h.values = value
	}
}

func checkPage(file io.ReaderAt, from, room int64) (h pageHeader, err error) {
	s := newSkimmer(file, from, room, h.note)
	if err := s.skimStruct(); err != nil {
		return h, fmt.Errorf("a page at byte %d is damaged: %w", from, err)
	}
	isTooLarge := h.size > s.left || h.plainSize > maxPageBytes || h.dictionaryValues > 8*h.plainSize
	if min(h.size, h.plainSize, h.values) < 0 || isTooLarge {
		return h, fmt.Errorf("the page at byte %d is damaged, or larger than %d MiB", from, maxPageBytes>>20)
	}
	h.length = room - s.left + h.size
	if !h.hasChecksum {
		return h, nil
	}
	sum := crc32.NewIEEE()
	page := io.NewSectionReader(file, from+h.length-h.size, h.size)
	if _, err := io.Copy(sum, bufio.NewReaderSize(page, 1<<20)); err != nil {
		return h, err
	}
	if sum.Sum32() != uint32(h.checksum) {
		return h, fmt.Errorf("the page at byte %d is damaged: its checksum is wrong", from)
	}
	return h, nil
}

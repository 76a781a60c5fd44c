package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

const maxPageBytes, maxPageValues = 1 << 30, 1 << 28

// pageHeader is parquet.thrift's, without the statistics.
type pageHeader struct {
	Type       format.PageType    `thrift:"1,required"`
	PlainBytes int32              `thrift:"2,required"`
	Bytes      int32              `thrift:"3,required"`
	Checksum   thrift.Null[int32] `thrift:"4,optional"`
	V1         struct {
		Values             int32           `thrift:"1,required"`
		Encoding           format.Encoding `thrift:"2,required"`
		DefinitionEncoding format.Encoding `thrift:"3,required"`
		RepetitionEncoding format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary struct {
		Values int32 `thrift:"1,required"`
	} `thrift:"7,optional"`
	V2 struct {
		Values          int32             `thrift:"1,required"`
		Encoding        format.Encoding   `thrift:"4,required"`
		DefinitionBytes int32             `thrift:"5,required"`
		RepetitionBytes int32             `thrift:"6,required"`
		IsCompressed    thrift.Null[bool] `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

// pages reads those of one column in one row group. A page's bytes hold until the next is read.
type pages struct {
	in    *bufio.Reader
	codec format.CompressionCodec
	// bytesLeft is in the file, as old writers understate the size of a chunk.
	bytesLeft int64
	// buffers are borrowed while a page is decoded.
	*buffers
}

type buffers struct{ packed, plain []byte }

// spareBuffers are shared, as a wide table's columns would together hold hundreds of megabytes.
var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (p *pages) open(file *io.SectionReader, chunk columnChunk, maxBuffer int) error {
	from := chunk.DataOffset
	if at := chunk.DictionaryOffset; at > 0 && (at < from || from == 0) {
		from = at
	}
	if from < 0 || from > file.Size() || chunk.Bytes < 0 {
		return errors.New("its place in the file is damaged")
	}
	p.codec = chunk.Codec
	p.bytesLeft = file.Size() - from
	section := io.NewSectionReader(file, from, p.bytesLeft)
	if size := int(min(chunk.Bytes, int64(maxBuffer))); p.in == nil || p.in.Size() < size {
		p.in = bufio.NewReaderSize(section, size)
	}
	p.in.Reset(section)
	return nil
}

// next returns a page as it is stored.
func (p *pages) next() (header pageHeader, body []byte, err error) {
	if err := decodeThrift(p.in, maxListItems, &header); err != nil {
		return header, nil, fmt.Errorf("a page's header cannot be read: %w", err)
	}
	p.bytesLeft -= int64(header.Bytes)
	counts := []int32{header.V1.Values, header.V2.Values, header.Dictionary.Values}
	isNegative := min(header.Bytes, header.PlainBytes, slices.Min(counts)) < 0
	if isNegative || p.bytesLeft < 0 || header.PlainBytes > maxPageBytes || slices.Max(counts) > maxPageValues {
		return header, nil, fmt.Errorf("a page is damaged, or larger than %d MiB", maxPageBytes>>20)
	}
	p.packed = table.Resize(p.packed, int(header.Bytes))
	if _, err := io.ReadFull(p.in, p.packed); err != nil {
		return header, nil, err
	}
	if header.Checksum.Valid && crc32.ChecksumIEEE(p.packed) != uint32(header.Checksum.V) {
		return header, nil, errors.New("a page is damaged: its checksum is wrong")
	}
	return header, p.packed, nil
}

// unpack decompresses a part of the current page.
func (p *pages) unpack(packed []byte, plainBytes int32) ([]byte, error) {
	if p.codec == format.Uncompressed || len(packed) == 0 {
		return packed, nil
	}
	decompress := decompressors[p.codec]
	if decompress == nil {
		return nil, fmt.Errorf("its compression, %s, is not supported; write it with snappy or zstd", p.codec)
	}
	p.plain = table.Resize(p.plain, max(0, int(plainBytes)))
	if count, err := decompress(p.plain, packed); err != nil {
		return nil, fmt.Errorf("a page is damaged: %w", err)
	} else if count != len(p.plain) {
		return nil, errPage
	}
	return p.plain, nil
}

var errPage = errors.New("a page is damaged: it does not hold what its header says")

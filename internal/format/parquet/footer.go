package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const maxFooterBytes = 256 << 20

// footer has the fields of parquet.thrift's FileMetaData that reading needs. The
// library's own type refuses a key without a value, and decodes all statistics.
type footer struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	Rows      int64                  `thrift:"3,required"`
	Groups    []rowGroup             `thrift:"4,required"`
	KeyValues []struct {
		Key   string `thrift:"1,required"`
		Value string `thrift:"2,optional"`
	} `thrift:"5,optional"`
}

type rowGroup struct {
	Columns []struct {
		Chunk columnChunk `thrift:"3,optional"`
	} `thrift:"1,required"`
	Rows int64 `thrift:"3,required"`
}

type columnChunk struct {
	Codec            format.CompressionCodec `thrift:"4,required"`
	Values           int64                   `thrift:"5,required"`
	PlainBytes       int64                   `thrift:"6,required"`
	Bytes            int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
}

func readFooter(file io.ReaderAt, size int64) (*footer, error) {
	var trailer [8]byte
	n, err := file.ReadAt(trailer[:], max(0, size-8))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if n < 8 || string(trailer[4:]) != magic {
		return nil, errors.New("it does not end as Parquet does; it is cut short, or still being written")
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	if length > min(size-12, maxFooterBytes) {
		return nil, fmt.Errorf("its footer is damaged, or larger than %d MiB", maxFooterBytes>>20)
	}
	data := make([]byte, length)
	if _, err := file.ReadAt(data, size-8-length); err != nil {
		return nil, err
	}
	f := &footer{}
	if err := decodeThrift(bytes.NewReader(data), len(data), f); err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	return f, f.countRows()
}

func (f *footer) countRows() error {
	var total int64
	for _, group := range f.Groups {
		total += max(0, group.Rows)
	}
	// Some old writers leave the total at zero.
	if f.Rows != total && f.Rows != 0 {
		return fmt.Errorf("it is damaged: its footer counts %d rows, and its row groups %d", f.Rows, total)
	}
	f.Rows = total
	return nil
}

// metadata is "" for a key that is not there.
func (f *footer) metadata(key string) string {
	for _, entry := range f.KeyValues {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

func (f *footer) has(key string) bool {
	for _, entry := range f.KeyValues {
		if entry.Key == key {
			return true
		}
	}
	return false
}

package parquet

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

var compact = &thrift.CompactProtocol{}

// decodeThrift reads a structure of at most so many bytes.
func decodeThrift(in io.Reader, maxBytes int, into any) error {
	return thrift.NewDecoder(&boundedThrift{thriftReader: compact.NewReader(in), maxBytes: maxBytes}).Decode(into)
}

const maxListItems, maxThriftDepth = 1 << 20, 64

type thriftReader = thrift.Reader

// boundedThrift refuses the counts that would end the process, as the library
// allocates whatever a list claims and follows any nesting.
type boundedThrift struct {
	thriftReader
	maxBytes int
	// opened counts the structs and lists since one last ended.
	opened int
}

var errThrift = errors.New("a list or a text is too long, or nested too deeply")

func (b *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := b.thriftReader.ReadField()
	switch field.Type {
	case thrift.STOP:
		b.opened = 0
	case thrift.STRUCT:
		b.opened++
	case thrift.SET, thrift.MAP:
		// Parquet has none.
		return field, errThrift
	default:
	}
	if b.opened > maxThriftDepth {
		return field, errThrift
	}
	return field, err
}

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	holdsLists := list.Type == thrift.LIST || list.Type == thrift.SET || list.Type == thrift.MAP
	b.opened++
	if int(list.Size) > min(b.maxBytes, maxListItems) || holdsLists || b.opened > maxThriftDepth {
		return list, errThrift
	}
	return list, err
}

func (b *boundedThrift) ReadString() (string, error) {
	length, err := b.ReadLength()
	if err != nil || length > b.maxBytes {
		return "", errors.Join(err, errThrift)
	}
	text := make([]byte, length)
	_, err = io.ReadFull(b.Reader(), text)
	return string(text), err
}

package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// Types of Thrift's compact protocol.
const (
	thriftStop, thriftTrue, thriftFalse, thriftByte, thriftI16, thriftI32, thriftI64 = 0, 1, 2, 3, 4, 5, 6

	thriftDouble, thriftBinary, thriftList, thriftSet, thriftStruct = 7, 8, 9, 10, 12

	maxThriftDepth = 16
)

var errThrift = errors.New("a header is damaged")

// skimmer walks Thrift without allocating what it claims. The Parquet library
// trusts every count, and dies of a wrong one where recover cannot help.
type skimmer struct {
	in *bufio.Reader
	// left is the bytes that the structure can still have.
	left int64
	// visit is given each integer, and the ids of the fields that lead to it.
	visit func(path []int, value int64)
	path  []int
}

func (s *skimmer) ReadByte() (byte, error) {
	s.left--
	if s.left < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return s.in.ReadByte()
}

func (s *skimmer) skimStruct() error {
	if len(s.path) > maxThriftDepth {
		return errThrift
	}
	s.path = append(s.path, 0)
	defer func() { s.path = s.path[:len(s.path)-1] }()
	for id := int64(0); ; {
		head, err := s.ReadByte()
		if err != nil || head&15 == thriftStop {
			return err
		}
		id += int64(head >> 4)
		if head>>4 == 0 {
			id, err = binary.ReadVarint(s)
			if err != nil {
				return err
			}
		}
		s.path[len(s.path)-1] = int(id)
		if head&15 > thriftFalse {
			if err := s.skim(head & 15); err != nil {
				return err
			}
		}
	}
}

func (s *skimmer) skim(kind byte) error {
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		return s.discard(1)
	case thriftDouble:
		return s.discard(8)
	case thriftI16, thriftI32, thriftI64:
		value, err := binary.ReadVarint(s)
		s.visit(s.path, value)
		return err
	case thriftBinary:
		size, err := binary.ReadUvarint(s)
		return errors.Join(err, s.discard(size))
	case thriftList, thriftSet:
		return s.skimList()
	case thriftStruct:
		return s.skimStruct()
	}
	return errThrift
}

func (s *skimmer) skimList() error {
	head, err := s.ReadByte()
	count := uint64(head >> 4)
	if count == 15 {
		count, err = binary.ReadUvarint(s)
	}
	if head&15 == thriftList || head&15 == thriftSet {
		return errThrift
	}
	for ; err == nil && count > 0; count-- {
		err = s.skim(head & 15)
	}
	return err
}

func (s *skimmer) discard(size uint64) error {
	if s.left < 0 || size > uint64(s.left) {
		return errThrift
	}
	s.left -= int64(size)
	_, err := s.in.Discard(int(size))
	return err
}

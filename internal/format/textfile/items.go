package textfile

import (
	"bytes"
	"errors"
	"io"
)

// NewItems reads the items of one JSON array as if each were a line.
func NewItems(text io.Reader) *Lines {
	lines := newLines(text, new(items).split)
	lines.Unit = "item"
	// The opening bracket comes as an empty item.
	lines.Number = -1
	return lines
}

// EachItem is NewItems for a text that is whole in memory. It stops when visit reports false.
func EachItem(text []byte, visit func(item []byte) bool) error {
	var s items
	for {
		advance, item, err := s.split(text, true)
		if item == nil || !visit(item) {
			return err
		}
		text = text[advance:]
	}
}

// items finds where each ends. It leaves it to the reader to see whether they are JSON.
type items struct{ hasBegun, hasEnded bool }

const jsonSpace = " \t\r\n\ufeff\x1a"

func (s *items) split(data []byte, atEOF bool) (advance int, item []byte, err error) {
	start := len(data) - len(bytes.TrimLeft(data, jsonSpace))
	switch {
	case start == len(data) && (s.hasEnded || !atEOF):
		return start, nil, nil
	case s.hasEnded:
		return 0, nil, errors.New("more follows its JSON array; write one array, or one object on each line")
	case !s.hasBegun && start < len(data):
		// The scanner would stop at the end of the input if it were given no item.
		s.hasBegun = true
		return start + 1, []byte{}, nil
	}
	end := endOfItem(data)
	switch {
	case end < 0 && atEOF:
		return 0, nil, errors.New("its JSON array does not end; it is cut short, or still being written")
	case end < 0:
		return 0, nil, nil
	}
	s.hasEnded = data[end] == ']'
	return end + 1, data[start:end], nil
}

// endOfItem finds the array's next comma or its closing bracket, or gives -1.
func endOfItem(data []byte) int {
	depth := 0
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case depth == 0 && (c == ',' || c == ']'):
			return i
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return -1
}

// Package textfile is what the text formats share: encodings, lines, and rows that
// fail alone.
package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxRowBytes bounds a line, or a row with quoted line breaks.
const MaxRowBytes = 32 << 20

// Decode gives UTF-8. A byte-order mark beats the name of the encoding.
func Decode(content *bufio.Reader, name string) (io.Reader, error) {
	charset := encoding.Nop
	if name != "" {
		var err error
		charset, err = htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf("--encoding %q is unknown; give a name such as windows-1252, shift_jis or utf-16le",
				name)
		}
	}
	// Most text needs no change, and the transformer would copy it in small pieces.
	if start, _ := content.Peek(1); name == "" && len(start) == 1 && start[0] < utf8.RuneSelf {
		return content, nil
	}
	return transform.NewReader(content, unicode.BOMOverride(charset.NewDecoder())), nil
}

// Lines reads lines that end in LF, CRLF or CR.
type Lines struct {
	// Number is that of the line last read, and Offset the bytes up to its end.
	Number, Offset int
	// Unit is what a line is called in errors.
	Unit string
	// MaxBytes, if set, ends the lines once they have had so many.
	MaxBytes int
	// HasMore says that these are the lines of a span, and that another follows.
	HasMore bool

	// scanner is nil for a span, of which rest is still to be read.
	scanner *bufio.Scanner
	rest    []byte
}

// NewLines starts at line 1.
func NewLines(text io.Reader) *Lines { return newLines(text, splitLines) }

func newLines(text io.Reader, split bufio.SplitFunc) *Lines {
	l := &Lines{scanner: bufio.NewScanner(text), Unit: "line"}
	l.scanner.Buffer(make([]byte, 64<<10), MaxRowBytes)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := split(data, atEOF)
		l.Offset += advance
		return advance, line, err
	})
	return l
}

func linesOf(text []byte) *Lines { return &Lines{rest: text, Unit: "line"} }

// IsAtEnd reports whether nothing follows the line last read of a span but spaces and these characters.
func (l *Lines) IsAtEnd(blanks string) bool {
	return !l.HasMore && len(bytes.TrimLeft(l.rest, " \t\r\n\x1a"+blanks)) == 0
}

func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	// The window keeps a text that has no LF from being searched to its end for each line.
	const window = 4096
	end := bytes.IndexByte(data[:min(len(data), window)], '\n')
	if end < 0 {
		cr := bytes.IndexByte(data[:min(len(data), window)], '\r')
		if cr >= 0 && cr+1 < len(data) && data[cr+1] != '\r' && data[cr+1] != '\n' {
			return cr + 1, data[:cr], nil
		}
		end = bytes.IndexByte(data, '\n')
	}
	if end < 0 {
		end = len(data)
	}
	line = data[:end]
	advance = end + 1
	if cr := bytes.IndexByte(line, '\r'); cr >= 0 && len(bytes.TrimLeft(line[cr:], "\r")) > 0 {
		return cr + 1, line[:cr], nil
	}
	if end == len(data) && (!atEOF || end == 0) {
		return 0, nil, nil
	}
	return min(advance, len(data)), line[:len(bytes.TrimRight(line, "\r"))], nil
}

// Next returns io.EOF after the last line.
func (l *Lines) Next() ([]byte, error) {
	if l.MaxBytes > 0 && l.Offset >= l.MaxBytes {
		return nil, io.EOF
	}
	l.Number++
	line, err := l.scan()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s %d is longer than %d MiB", l.Unit, l.Number, MaxRowBytes>>20)
	case err == nil && !utf8.Valid(line):
		return nil, fmt.Errorf("%s %d is not UTF-8; name the file's encoding, as in --encoding windows-1252",
			l.Unit, l.Number)
	}
	return line, err
}

func (l *Lines) scan() ([]byte, error) {
	if l.scanner == nil {
		return l.scanSpan()
	}
	if !l.scanner.Scan() {
		return nil, cmp.Or(l.scanner.Err(), io.EOF)
	}
	if err := l.scanner.Err(); err != nil {
		// The scanner gives what it has of a line before it reports the error.
		return nil, fmt.Errorf("after %s %d: %w", l.Unit, l.Number-1, err)
	}
	return l.scanner.Bytes(), nil
}

func (l *Lines) scanSpan() ([]byte, error) {
	if len(l.rest) == 0 {
		return nil, io.EOF
	}
	advance, line, _ := splitLines(l.rest, true)
	l.rest = l.rest[advance:]
	if len(line) >= MaxRowBytes {
		return nil, bufio.ErrTooLong
	}
	return line, nil
}

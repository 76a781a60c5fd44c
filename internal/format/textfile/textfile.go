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
func Decode(content io.Reader, name string) (io.Reader, error) {
	charset := encoding.Nop
	if name != "" {
		var err error
		charset, err = htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf("--encoding %q is unknown; give a name such as windows-1252, shift_jis or utf-16le",
				name)
		}
	}
	return transform.NewReader(content, unicode.BOMOverride(charset.NewDecoder())), nil
}

// Lines reads lines that end in LF, CRLF or CR.
type Lines struct {
	*bufio.Scanner
	// Number is that of the line last read.
	Number int
	// Unit is what a line is called in errors.
	Unit string
	// MaxBytes, if set, ends the lines once they have had so many.
	MaxBytes int
	bytes    int
}

// NewLines starts at line 1.
func NewLines(text io.Reader) *Lines {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 64<<10), MaxRowBytes)
	scanner.Split(splitLines)
	return &Lines{Scanner: scanner, Unit: "line"}
}

func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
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
	if l.MaxBytes > 0 && l.bytes >= l.MaxBytes {
		return nil, io.EOF
	}
	l.Number++
	if !l.Scan() {
		if errors.Is(l.Err(), bufio.ErrTooLong) {
			return nil, fmt.Errorf("%s %d is longer than %d MiB", l.Unit, l.Number, MaxRowBytes>>20)
		}
		return nil, cmp.Or(l.Err(), io.EOF)
	}
	if l.Err() != nil {
		// The scanner gives what it has of a line before it reports the error.
		return nil, fmt.Errorf("after %s %d: %w", l.Unit, l.Number-1, l.Err())
	}
	if !utf8.Valid(l.Bytes()) {
		return nil, fmt.Errorf("%s %d is not UTF-8; name the file's encoding, as in --encoding windows-1252",
			l.Unit, l.Number)
	}
	l.bytes += len(l.Bytes()) + 1
	return l.Bytes(), nil
}

package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/format/textfile"
)

// records splits lines into cells. encoding/csv either refuses a quote inside a
// bare cell, as in 5" pipe, or lets an unclosed one swallow rows in silence.
type records struct {
	*textfile.Lines
	delimiter byte

	// The record last read: cell i is text[ends[i-1]:ends[i]].
	text []byte
	ends []int
	line int
	// fault is why the record's cells cannot be trusted.
	fault string
}

func (r *records) cell(i int) []byte {
	if i == 0 {
		return r.text[:r.ends[0]]
	}
	return r.text[r.ends[i-1]:r.ends[i]]
}

// filled counts the cells up to the last that is not blank.
func (r *records) filled() int {
	count := len(r.ends)
	for count > 0 && len(bytes.TrimSpace(r.cell(count-1))) == 0 {
		count--
	}
	return count
}

// read skips blank rows.
func (r *records) read() error {
	for {
		if err := r.readAny(); err != nil || r.filled() > 0 && string(r.text) != "\x1a" {
			return err
		}
	}
}

func (r *records) readAny() error {
	rest, err := r.Next()
	if err != nil {
		return err
	}
	r.text = r.text[:0]
	r.ends = r.ends[:0]
	r.line = r.Number
	r.fault = ""
	for more := true; more; r.ends = append(r.ends, len(r.text)) {
		quoted, isQuoted := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(`"`))
		if isQuoted {
			rest, err = r.readQuoted(quoted)
			if err != nil {
				return err
			}
		}
		end := bytes.IndexByte(rest, r.delimiter)
		more = end >= 0
		if !more {
			end = len(rest)
		}
		switch stray := isQuoted && len(bytes.TrimSpace(rest[:end])) > 0; {
		case stray && r.Number > r.line:
			return r.unclosed()
		case stray:
			r.fault = fmt.Sprintf(`cell %d has text after its closing quote; write a quote inside quotes as ""`,
				len(r.ends)+1)
			fallthrough
		case !isQuoted:
			r.text = append(r.text, rest[:end]...)
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return nil
}

// readQuoted returns what follows the closing quote.
func (r *records) readQuoted(rest []byte) ([]byte, error) {
	for {
		text, after, closed := bytes.Cut(rest, []byte(`"`))
		r.text = append(r.text, text...)
		switch {
		case closed && bytes.HasPrefix(after, []byte(`"`)):
			r.text = append(r.text, '"')
			rest = after[1:]
		case closed:
			return after, nil
		default:
			var err error
			rest, err = r.Next()
			if errors.Is(err, io.EOF) || len(r.text) > textfile.MaxRowBytes {
				return nil, r.unclosed()
			} else if err != nil {
				return nil, err
			}
			r.text = append(r.text, '\n')
		}
	}
}

func (r *records) unclosed() error {
	return fmt.Errorf(`line %d opens a quote that is not closed; close it, and write a quote inside quotes as ""`,
		r.line)
}

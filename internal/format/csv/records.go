package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table/number"
)

// records splits lines into cells. encoding/csv either refuses a quote inside a
// bare cell, as in 5" pipe, or lets an unclosed one swallow rows in silence.
type records struct {
	*textfile.Lines
	delimiter byte
	escapes   Escapes

	// The record last read: cell i is text[starts[i]:ends[i]]. text is the line itself if
	// that has no quotes, and else unquoted.
	text, unquoted []byte
	starts, ends   []uint32
	// isQuoted is empty if no cell is.
	isQuoted []bool
	line     int
	// fault is why the record's cells cannot be trusted.
	fault string
}

func (r *records) cell(i int) []byte { return r.text[r.starts[i]:r.ends[i]] }

func (r *records) hasQuotes(i int) bool { return i < len(r.isQuoted) && r.isQuoted[i] }

// filled counts the cells up to the last that is not blank.
func (r *records) filled() int {
	count := len(r.ends)
	for count > 0 && len(bytes.TrimSpace(r.cell(count-1))) == 0 {
		count--
	}
	return count
}

// isBlank also holds for the mark that DOS puts at the end of a file.
func (r *records) isBlank() bool { return r.filled() == 0 || string(r.text) == "\x1a" }

// readFilled skips blank records.
func (r *records) readFilled() error {
	for {
		if err := r.read(); err != nil || !r.isBlank() {
			return err
		}
	}
}

func (r *records) read() error {
	rest, err := r.Next()
	if err != nil {
		return err
	}
	r.starts = r.starts[:0]
	r.ends = r.ends[:0]
	r.isQuoted = r.isQuoted[:0]
	r.line = r.Number
	r.fault = ""
	if r.escapes != Everywhere && bytes.IndexByte(rest, '"') < 0 {
		r.split(rest)
		return nil
	}
	r.text = r.unquoted[:0]
	for {
		r.starts = append(r.starts, uint32(len(r.text)))
		rest, err = r.readCell(rest)
		r.ends = append(r.ends, uint32(len(r.text)))
		if err != nil || len(rest) == 0 {
			r.unquoted = r.text
			return err
		}
		rest = rest[1:]
	}
}

// split is the quick way, for a line in which each delimiter ends a cell.
func (r *records) split(line []byte) {
	r.text = line
	r.ends = append(number.AppendPlaces(r.ends, line, r.delimiter), uint32(len(line)))
	starts := append(r.starts, 0)
	for _, end := range r.ends[:len(r.ends)-1] {
		starts = append(starts, end+1)
	}
	r.starts = starts
}

// readCell returns the rest of the line from the next delimiter on.
func (r *records) readCell(rest []byte) (_ []byte, err error) {
	quoted, isQuoted := bytes.CutPrefix(bytes.TrimLeft(rest, " "), []byte(`"`))
	// A database puts no quotes around text between tabs.
	isQuoted = isQuoted && (r.escapes != Everywhere || r.delimiter != '\t')
	r.isQuoted = append(r.isQuoted, isQuoted)
	switch {
	case isQuoted:
		rest, err = r.readQuoted(quoted)
		if err != nil {
			return nil, err
		}
	case r.escapes == Everywhere:
		return r.readEscaped(rest, r.delimiter)
	}
	end := bytes.IndexByte(rest, r.delimiter)
	if end < 0 {
		end = len(rest)
	}
	switch hasStray := isQuoted && len(bytes.TrimSpace(rest[:end])) > 0; {
	case hasStray && r.Number > r.line:
		return nil, r.unclosed()
	case hasStray:
		r.fault = fmt.Sprintf("cell %d has text after its closing quote; %s", len(r.ends)+1, quoteAdvice)
		fallthrough
	case !isQuoted:
		r.text = append(r.text, rest[:end]...)
	}
	return rest[end:], nil
}

var quoteAdvice = fmt.Sprintf(
	`write a quote inside quotes as "", or give %s quotes if it is written \"`, setting.Escapes)

// readQuoted returns what follows the closing quote.
func (r *records) readQuoted(rest []byte) (_ []byte, err error) {
	for {
		rest, err = r.readUpToQuote(rest)
		switch {
		case err != nil:
			return nil, err
		case len(rest) == 0:
			rest, err = r.nextLineOfCell()
			if err != nil {
				return nil, err
			}
		case !bytes.HasPrefix(rest, []byte(`""`)):
			return rest[1:], nil
		default:
			r.text = append(r.text, '"')
			rest = rest[2:]
			if r.escapes == "" {
				r.escapes = NoEscapes
			}
		}
	}
}

// readUpToQuote returns the rest of the line from a quote on, or nothing.
func (r *records) readUpToQuote(rest []byte) ([]byte, error) {
	text, after, hasQuote := bytes.Cut(rest, []byte(`"`))
	backslashes := len(text) - len(bytes.TrimRight(text, `\`))
	if hasQuote && r.escapes == "" && backslashes%2 == 1 {
		r.decideAtQuote(after)
	}
	if r.escapes == InQuotes || r.escapes == Everywhere {
		return r.readEscaped(rest, '"')
	}
	r.text = append(r.text, text...)
	return rest[len(text):], nil
}

func (r *records) nextLineOfCell() ([]byte, error) {
	line, err := r.Next()
	switch isAtEnd := errors.Is(err, io.EOF); {
	case isAtEnd && !r.HasMore || len(r.text) > textfile.MaxRowBytes:
		return nil, r.unclosed()
	case isAtEnd:
		return nil, textfile.ErrGoesOn
	}
	r.text = append(r.text, '\n')
	return line, err
}

func (r *records) unclosed() error {
	return fmt.Errorf("line %d opens a quote that is not closed; close it, and %s", r.line, quoteAdvice)
}

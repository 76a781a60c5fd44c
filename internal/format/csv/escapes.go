package csv

import (
	"bytes"
	"regexp"
)

// Escapes is what a backslash means in a file.
type Escapes string

// The zero value goes by the file's own quotes and nulls.
const (
	// NoEscapes is standard CSV, in which a quote inside quotes is doubled.
	NoEscapes Escapes = "none"
	// InQuotes is Spark's \" and \\.
	InQuotes Escapes = "quotes"
	// Everywhere is PostgreSQL's text format, and MySQL's.
	Everywhere Escapes = "all"
)

var (
	// An export has \N for a null, and never a backslash that escapes nothing.
	nullCell      = regexp.MustCompile(`(?m)(^|[\t,;|])\\N([\t,;|]|\r?$)`)
	mysqlNullCell = regexp.MustCompile(`(?m)(^|\t)NULL(\t|\r?$)`)
	escape        = regexp.MustCompile(`\\([\\Nntrbfv0",;|\t\n]|$)`)
	doubledQuote  = regexp.MustCompile(`[^\\\t,;|\n]""|""[^\t,;|\r\n]`)
)

func hasOnlyEscapes(sample []byte) bool {
	return !bytes.Contains(escape.ReplaceAll(sample, nil), []byte(`\`)) && !doubledQuote.Match(sample)
}

// looksEscaped holds for the text format of a database, if the file has no header either.
func looksEscaped(sample []byte) bool {
	return bytes.Contains(sample, []byte(`\N`)) && nullCell.Match(sample) && hasOnlyEscapes(sample)
}

// mayBeEscaped holds for such a file with a header, but could also for paths beside a null.
func mayBeEscaped(sample []byte) bool {
	hasOthers := bytes.Count(sample, []byte(`\`)) > bytes.Count(sample, []byte(`\N`))
	return hasOthers && (nullCell.Match(sample) || mysqlNullCell.Match(sample)) && hasOnlyEscapes(sample)
}

// decideAtQuote is for the first quote inside quotes that follows a backslash. after
// is what follows the quote.
func (r *records) decideAtQuote(after []byte) {
	endsCell := func(rest []byte) bool {
		rest = bytes.TrimLeft(rest, " ")
		return len(rest) == 0 || rest[0] == r.delimiter
	}
	rest, isDoubled := bytes.CutPrefix(after, []byte(`"`))
	// Read as a doubled quote, it would leave its cell open to the end of the line.
	if isDoubled && endsCell(rest) && bytes.Count(rest, []byte(`"`))%2 == 0 || !isDoubled && !endsCell(after) {
		r.escapes = InQuotes
	}
}

var escaped = map[byte]byte{'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f', 'v': '\v', '0': 0}

// readEscaped appends text up to a stop that is not escaped, and returns the rest of the
// line from that stop on. A backslash at the end of a line takes the next one in.
func (r *records) readEscaped(rest []byte, stop byte) (_ []byte, err error) {
	for {
		at := bytes.IndexAny(rest, string([]byte{stop, '\\'}))
		if at < 0 {
			at = len(rest)
		}
		r.text = append(r.text, rest[:at]...)
		rest = rest[at:]
		switch {
		case len(rest) == 0 || rest[0] == stop:
			return rest, nil
		case len(rest) == 1:
			rest, err = r.nextLineOfCell()
			if err != nil {
				return nil, err
			}
		default:
			r.text = r.appendEscaped(r.text, rest[1])
			rest = rest[2:]
		}
	}
}

func (r *records) appendEscaped(text []byte, c byte) []byte {
	control, isControl := escaped[c]
	switch {
	case isControl && r.escapes == Everywhere:
		return append(text, control)
	case c == '\\' || c == '"' || c == r.delimiter || c == '\t':
		return append(text, c)
	}
	// Among these is \N, which is read as missing later.
	return append(text, '\\', c)
}

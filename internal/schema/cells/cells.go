// Package cells reads the untyped text of a table's cells, as people write it, and
// turns it into values.
package cells

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table/number"
)

// Ways in which a file writes its decimal mark. The zero value takes a point
// for decimal, and is in doubt about a comma.
const (
	Point   = "."
	Comma   = ","
	Unknown = "?"
)

// IsMissing reports whether a cell stands for a null in any column.
func IsMissing(cell []byte) bool {
	switch string(cell) {
	case "", "NA", "NaN", "null", `\N`:
		return true
	}
	return false
}

// IsMissingNumber also knows the spellings that could be a person's own words. They
// are those of pandas' read_csv.
func IsMissingNumber(cell []byte) bool {
	cell = bytes.TrimSpace(cell)
	return (len(cell) == 0 || cell[len(cell)-1] > '9') && slices.Contains(gaps, string(cell))
}

var gaps = []string{
	"", "NA", "NaN", "null", `\N`, "nan", "NULL", "None", "N/A", "n/a", "#N/A", "<NA>",
	"#N/A N/A", "#NA", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
}

// Words lists the spellings of a gap that the Reader takes for values.
func (r *Reader) Words() []string {
	return slices.DeleteFunc(slices.Clone(gaps), func(gap string) bool { return r.isMissing([]byte(gap)) })
}

var (
	// eitherWay is 1,234 or 1.234: a fraction, or a thousand and more.
	eitherWay = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	withPoint = regexp.MustCompile(
		`^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+)(\.\d*)?([eE][+-]?\d+)?$`)
	withComma = regexp.MustCompile(
		`^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+|[1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][+-]?\d+)?$`)
)

// Mark returns the decimal mark that a cell shows beyond doubt, or "".
func Mark(cell []byte) string {
	cell = bytes.TrimSpace(cell)
	if len(cell) < 2 || !bytes.ContainsAny(cell, ".,") {
		return ""
	}
	if d := number.ScanDecimal(cell); d.Length == len(cell) && d.Fraction != 3 {
		return Point
	}
	switch point, comma := withPoint.Match(cell), withComma.Match(cell); {
	case point && !comma:
		return Point
	case comma && !point:
		return Comma
	}
	return ""
}

// Number rewrites a number with a decimal point and no grouping. Other text
// comes back trimmed, but else as it is.
func Number(cell []byte, decimal string) ([]byte, error) {
	cell = bytes.TrimSpace(cell)
	if decimal != Comma && decimal != Unknown && isPlain(cell) {
		return cell, nil
	}
	if rest, isMinus := bytes.CutPrefix(cell, []byte("−")); isMinus {
		cell = append([]byte("-"), rest...)
	}
	mark := Mark(cell)
	switch {
	case mark != "":
	case !withPoint.Match(cell):
		return cell, nil
	case !eitherWay.Match(cell):
		mark = Point
	case decimal == Point || decimal == Comma:
		mark = decimal
	default:
		return nil, fmt.Errorf("%s could be a fraction or thousands; say which mark is decimal with %s or %s",
			errtext.Quote(cell), setting.DecimalPoint, setting.DecimalComma)
	}
	return bytes.Map(func(r rune) rune {
		switch {
		case r == rune(mark[0]):
			return '.'
		case unicode.IsDigit(r) || unicode.IsLetter(r) || r == '-' || r == '+':
			return r
		}
		return -1
	}, cell), nil
}

func isPlain(cell []byte) bool {
	for _, c := range cell {
		if c == ',' || c == ' ' || c == '\'' || c > unicode.MaxASCII {
			return false
		}
	}
	return true
}

// IsGap is IsMissingNumber, but for the words that are values to a model.
func IsGap(cell []byte, words []string) bool {
	return IsMissingNumber(cell) && !slices.Contains(words, string(bytes.TrimSpace(cell)))
}

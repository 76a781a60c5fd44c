package jsonl

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Most lines are flat objects of known keys and types, with no escapes. These are read
// in one pass. Every other line, sound or not, is left to the general way.

// maxShortInteger is the length up to which an integer is also an exact float.
const maxShortInteger = 15

// noError is in every row that Volley has scored, and is no column.
var noError = []byte(`"` + wire.ErrorColumn + `":null`)

// flatRow is such a line. It has a value for each column.
type flatRow struct{ values []flatValue }

// flatValue has no pointer, which would cost the collector for every value.
type flatValue struct {
	isGiven bool
	kind    shapeKind
	// The value is line[from:to], without quotes. isRead says that a number is known already.
	from, to int
	isRead   bool
	number   float64
}

// scan reports whether the line is flat, and fits the shape as it is.
func (f *flatRow) scan(line []byte, root *shape) bool {
	f.values = slices.Grow(f.values[:0], len(root.fields))[:len(root.fields)]
	clear(f.values)
	rest, isOpen := cutMark(line, '{')
	if !isOpen {
		return false
	}
	for column := 0; isOpen; column++ {
		after, found := findKey(rest, root, column)
		if found < 0 && bytes.HasPrefix(rest, noError) {
			rest, isOpen = cutMark(rest[len(noError):], ',')
			column--
			continue
		}
		rest, column = after, found
		if column < 0 || f.values[column].isGiven {
			return false
		}
		value := &f.values[column]
		value.from = len(line) - len(rest)
		rest = value.scan(rest)
		if !value.isGiven || !root.fields[column].holdsFlat(value.kind) {
			return false
		}
		rest, isOpen = cutMark(rest, ',')
	}
	return len(rest) == 1 && rest[0] == '}'
}

// scan leaves isGiven false unless a plain value comes first.
func (v *flatValue) scan(text []byte) (rest []byte) {
	if d := number.ScanDecimal(text, len(text)); isWholeNumber(text, d) {
		v.isGiven = true
		v.kind = intShape
		if d.Fraction > 0 {
			v.kind = floatShape
		}
		v.isRead = true
		v.number = d.Value
		v.to = v.from + d.Length
		return text[d.Length:]
	}
	value, kind, rest := cutValue(text)
	v.isGiven = value != nil
	v.kind = kind
	if kind == textShape {
		v.from++
	}
	v.to = v.from + len(value)
	return rest
}

// isWholeNumber reports whether nothing of the number follows, and JSON allows its spelling.
func isWholeNumber(text []byte, d number.Decimal) bool {
	if d.Length == 0 || d.Length == len(text) || text[d.Length] != ',' && text[d.Length] != '}' {
		return false
	}
	if d.Whole == 1 {
		return true
	}
	isLongInteger := d.Fraction == 0 && d.Length > maxShortInteger
	return !isLongInteger && bytes.TrimPrefix(text, []byte("-"))[0] != '0'
}

// cutMark also takes the spaces after it.
func cutMark(text []byte, mark byte) (rest []byte, found bool) {
	if len(text) == 0 || text[0] != mark {
		return text, false
	}
	rest = text[1:]
	for len(rest) > 0 && rest[0] == ' ' {
		rest = rest[1:]
	}
	return rest, true
}

// findKey tries the likely column first, and the next. It gives -1 for a key that is not known.
func findKey(text []byte, root *shape, likely int) (rest []byte, column int) {
	for column := likely; column < min(likely+2, len(root.marks)); column++ {
		if mark := root.marks[column]; bytes.HasPrefix(text, mark) {
			rest, _ = cutMark(text[len(mark)-1:], ':')
			return rest, column
		}
	}
	key, rest := cutText(text)
	column, isKnown := root.index[string(key)]
	rest, hasColon := cutMark(rest, ':')
	if key == nil || !isKnown || !hasColon {
		return nil, -1
	}
	return rest, column
}

// cutText gives nil unless a string without escapes comes first.
func cutText(text []byte) (content, rest []byte) {
	if len(text) == 0 || text[0] != '"' {
		return nil, nil
	}
	for i, c := range text[1:] {
		if c == '"' {
			return text[1 : i+1], text[i+2:]
		}
		if c == '\\' || c < ' ' {
			break
		}
	}
	return nil, nil
}

// cutValue gives nil unless a plain value comes first.
func cutValue(text []byte) (value []byte, kind shapeKind, rest []byte) {
	switch {
	case len(text) == 0:
		return nil, 0, nil
	case text[0] <= '9' && text[0] != '"':
		return cutNumber(text)
	case bytes.HasPrefix(text, []byte("null")):
		return text[:4], nullShape, text[4:]
	case bytes.HasPrefix(text, []byte("true")):
		return text[:4], boolShape, text[4:]
	case bytes.HasPrefix(text, []byte("false")):
		return text[:5], boolShape, text[5:]
	}
	value, rest = cutText(text)
	return value, textShape, rest
}

func cutNumber(text []byte) (value []byte, kind shapeKind, rest []byte) {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	end := skipDigits(text, start)
	isSound := end > start && (text[start] != '0' || end == start+1)
	kind = intShape
	if end < len(text) && text[end] == '.' {
		start = end + 1
		end = skipDigits(text, start)
		isSound = isSound && end > start
		kind = floatShape
	}
	if end+1 < len(text) && (text[end] == 'e' || text[end] == 'E') {
		start = end + 1
		if text[start] == '-' || text[start] == '+' {
			start++
		}
		end = skipDigits(text, start)
		isSound = isSound && end > start
		kind = floatShape
	}
	if kind == intShape && end > maxShortInteger {
		kind = longIntShape
		_, err := strconv.ParseInt(string(text[:end]), 10, 64)
		isSound = isSound && err == nil
	}
	if !isSound {
		return nil, 0, nil
	}
	return text[:end], kind, text[end:]
}

func skipDigits(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

func (s *shape) holdsFlat(kind shapeKind) bool {
	switch {
	case kind == nullShape, s.kind == mixedShape && s.inMessage:
		return true
	case kind == longIntShape:
		return s.kind == intShape && s.inexact
	default:
		return kind == s.kind || kind == intShape && s.kind == floatShape
	}
}

func (f *flatRow) appendTo(columns []table.Array, line []byte) {
	for i := range f.values {
		switch a, v := &columns[i], &f.values[i]; {
		case v.kind == nullShape:
			a.AppendNulls(1)
		case a.Field.Kind == table.Float:
			a.AppendWord(math.Float64bits(v.float(line)))
		case a.Field.Kind == table.Int:
			a.AppendWord(uint64(v.integer(line)))
		case v.kind == textShape && a.Field.Is(table.RawJSON):
			a.AppendBytes(table.AppendJSONString(nil, line[v.from:v.to]))
		case a.Field.Kind == table.Utf8:
			a.AppendBytes(line[v.from:v.to])
		case line[v.from] == 't':
			a.AppendFixed([]byte{1})
		default:
			a.AppendFixed([]byte{0})
		}
	}
}

// float gives an infinity for what is too large, as the general way does.
func (v *flatValue) float(line []byte) float64 {
	if v.isRead {
		return v.number
	}
	value, _ := strconv.ParseFloat(string(line[v.from:v.to]), 64)
	return value
}

func (v *flatValue) integer(line []byte) int64 {
	if v.isRead {
		return int64(v.number)
	}
	value, _ := strconv.ParseInt(string(line[v.from:v.to]), 10, 64)
	return value
}

package jsonl

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
)

// Most lines are flat objects of known keys and types, with no escapes. These are read
// in one pass. Every other line, sound or not, is left to the general way.

// maxShortInteger is the length up to which an integer is also an exact float.
const maxShortInteger = 15

// flatRow is such a line.
type flatRow struct {
	// values has that of each column, without quotes. It is nil for a key that is absent.
	values [][]byte
	kinds  []shapeKind
}

// scan reports whether the line is flat, and fits the shape as it is.
func (f *flatRow) scan(line []byte, root *shape) bool {
	f.values = slices.Grow(f.values[:0], len(root.fields))[:len(root.fields)]
	f.kinds = slices.Grow(f.kinds[:0], len(root.fields))[:len(root.fields)]
	clear(f.values)
	clear(f.kinds)
	rest, isOpen := cutMark(line, '{')
	if !isOpen {
		return false
	}
	for column := 0; isOpen; column++ {
		rest, column = findKey(rest, root, column)
		if column < 0 || f.values[column] != nil {
			return false
		}
		value, kind, after := cutValue(rest)
		if value == nil || !root.fields[column].holdsFlat(kind) {
			return false
		}
		f.values[column] = value
		f.kinds[column] = kind
		rest, isOpen = cutMark(after, ',')
	}
	return len(rest) == 1 && rest[0] == '}'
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

// findKey tries the likely column first. It gives -1 for a key that is not known.
func findKey(text []byte, root *shape, likely int) (rest []byte, column int) {
	key, rest := cutText(text)
	column = likely
	if likely >= len(root.names) || root.names[likely] != string(key) {
		var isKnown bool
		column, isKnown = root.index[string(key)]
		if !isKnown {
			return nil, -1
		}
	}
	rest, hasColon := cutMark(rest, ':')
	if key == nil || !hasColon {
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
	switch kind {
	case nullShape:
		return true
	case longIntShape:
		return s.kind == intShape && s.inexact
	default:
		return kind == s.kind || kind == intShape && s.kind == floatShape
	}
}

func (f *flatRow) appendTo(columns []table.Array) {
	var word [8]byte
	for i, value := range f.values {
		switch a := &columns[i]; {
		case f.kinds[i] == nullShape:
			a.AppendNulls(1)
		case f.kinds[i] == textShape:
			a.AppendBytes(value)
		case a.Field.Kind == table.Float:
			a.AppendWord(math.Float64bits(parseFloat(value)))
		case a.Field.Kind == table.Int:
			integer, _ := strconv.ParseInt(string(value), 10, 64)
			a.AppendWord(uint64(integer))
		default:
			word[0] = 0
			if value[0] == 't' {
				word[0] = 1
			}
			a.AppendFixed(word[:1])
		}
	}
}

// parseFloat gives an infinity for what is too large, as the general way does.
func parseFloat(text []byte) float64 {
	value, _ := number.ParsePlain(text)
	return value
}

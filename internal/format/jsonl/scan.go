package jsonl

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/table/number"
)

const (
	// maxNesting bounds the objects and lists of a row, and maxDepth those that are looked into.
	maxNesting, maxDepth = 64, 12
	// maxShortInteger is the length up to which an integer is also an exact float.
	maxShortInteger = 15
)

// Member is a key of a row, and its value as it was written.
type Member struct {
	Key, Value []byte
	// Type is JSON for an integer of more than 64 bits.
	Type schema.Type
	// Number is the value of a number, rounded.
	Number float64
	// Parent is the place of the member that holds it, or schema.Top.
	Parent int
}

// Row is one JSON object. It keeps its memory from one Scan to the next.
type Row struct{ Members []Member }

// Scan lists the members at the top, or says why the text is no row.
func (r *Row) Scan(text []byte) (fault string) {
	r.Members = r.Members[:0]
	if !utf8.Valid(text) {
		return "it is not UTF-8"
	}
	if r.scanFlat(text) {
		return ""
	}
	r.Members = r.Members[:0]
	if laxjson.Depth(text) > maxNesting {
		return fmt.Sprintf("it is nested more than %d deep", maxNesting)
	}
	object, _ := laxjson.Parse(text)
	if !object.IsObject() {
		return "it is not one whole JSON object"
	}
	r.addMembers(object, schema.Top)
	return ""
}

// Descend adds the members of the objects within, and reports whether there were any.
func (r *Row) Descend() bool {
	own := len(r.Members)
	from := 0
	for range maxDepth {
		to := len(r.Members)
		for at := from; at < to; at++ {
			if m := r.Members[at]; m.Type == schema.Object {
				r.addMembers(laxjson.ParseValid(m.Value), at)
			}
		}
		from = to
	}
	return len(r.Members) > own
}

func (r *Row) addMembers(object gjson.Result, parent int) {
	object.ForEach(func(key, value gjson.Result) bool {
		m := memberOf(value)
		m.Key = []byte(key.Str)
		m.Parent = parent
		r.Members = append(r.Members, m)
		return true
	})
}

// Value reads one that is known to be valid.
func Value(text []byte) Member { return memberOf(laxjson.ParseValid(text)) }

// TypeOf is that of a Value.
func TypeOf(text []byte) schema.Type {
	switch text[0] {
	case '[':
		return schema.List
	case '{':
		return schema.Object
	case '"':
		return schema.Text
	}
	return Value(text).Type
}

func memberOf(value gjson.Result) Member {
	return Member{Value: []byte(laxjson.Raw(value)), Type: typeOf(value), Number: laxjson.Float(value)}
}

func typeOf(value gjson.Result) schema.Type {
	switch {
	case value.Type == gjson.Null:
		return schema.Unknown
	case value.IsBool():
		return schema.Boolean
	case value.Type == gjson.String:
		return schema.Text
	case value.IsArray():
		return schema.List
	case value.IsObject():
		return schema.Object
	case strings.ContainsAny(value.Raw, ".eEIN"):
		return schema.Number
	}
	if _, err := strconv.ParseInt(value.Raw, 10, 64); err != nil {
		return schema.JSON
	}
	return schema.Integer
}

// IsObject reports whether a row's text can be read.
func IsObject(text []byte) bool {
	row := spareRows.Get().(*Row)
	defer spareRows.Put(row)
	return row.Scan(text) == ""
}

var spareRows = sync.Pool{New: func() any { return new(Row) }}

// scanFlat is the quick way, for an object of plain values with no escapes. It reports false for
// any other text, sound or not.
func (r *Row) scanFlat(text []byte) bool {
	rest, isOpen := cutMark(text, '{')
	for isOpen {
		length := textLength(rest)
		after, hasColon := cutMark(rest[length:], ':')
		if length == 0 || !hasColon {
			return false
		}
		m := r.grow()
		m.Key = rest[1 : length-1]
		m.Parent = schema.Top
		length = m.scanValue(after)
		if length == 0 {
			return false
		}
		m.Value = after[:length]
		rest, isOpen = cutMark(after[length:], ',')
	}
	return len(r.Members) > 0 && len(rest) == 1 && rest[0] == '}'
}

// grow adds a member, which still holds what an earlier row has left there.
func (r *Row) grow() *Member {
	count := len(r.Members)
	r.Members = slices.Grow(r.Members, 1)[:count+1]
	return &r.Members[count]
}

// scanValue returns its length, or 0 unless a plain value comes first.
func (m *Member) scanValue(text []byte) int {
	switch {
	case len(text) == 0:
		return 0
	case text[0] == '"':
		m.Type = schema.Text
		return textLength(text)
	case text[0] <= '9':
		return m.scanNumber(text)
	case bytes.HasPrefix(text, []byte("null")):
		m.Type = schema.Unknown
		return len("null")
	case bytes.HasPrefix(text, []byte("true")):
		m.Type = schema.Boolean
		return len("true")
	case bytes.HasPrefix(text, []byte("false")):
		m.Type = schema.Boolean
		return len("false")
	}
	return 0
}

func (m *Member) scanNumber(text []byte) int {
	d := number.ScanDecimal(text, len(text))
	endsThere := d.Length > 0 && d.Length < len(text) && (text[d.Length] == ',' || text[d.Length] == '}')
	hasLeadingZero := d.Whole > 1 && bytes.TrimPrefix(text, []byte("-"))[0] == '0'
	if endsThere && !hasLeadingZero && (d.Fraction > 0 || d.Length <= maxShortInteger) {
		m.Number = d.Value
		m.Type = schema.Integer
		if d.Fraction > 0 {
			m.Type = schema.Number
		}
		return d.Length
	}
	length := max(0, bytes.IndexAny(text, ",} "))
	if !gjson.ValidBytes(text[:length]) || text[0] < '-' {
		return 0
	}
	value := gjson.ParseBytes(text[:length])
	m.Number = value.Num
	m.Type = typeOf(value)
	return len(value.Raw)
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

// textLength counts the quotes too. It is 0 unless a string without escapes comes first.
func textLength(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return 0
	}
	for i, c := range text[1:] {
		if c == '"' {
			return i + 2
		}
		if c == '\\' || c < ' ' {
			break
		}
	}
	return 0
}

// Keys lists those of the members, with a prefix before each at the top.
func (r *Row) Keys(prefix string) (keys schema.Keys) {
	for _, m := range r.Members {
		if m.Parent == schema.Top {
			keys = keys.With(prefix+string(m.Key), m.Parent)
		} else {
			keys = keys.With(string(m.Key), m.Parent)
		}
	}
	return keys
}

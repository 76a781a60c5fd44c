// Package laxjson reads the JSON of programs that write NaN and Infinity bare.
package laxjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Unmarshal is json.Unmarshal, with bare NaN, Infinity and -Infinity read as
// the strings of those names.
func Unmarshal(data []byte, into any) error {
	return json.Unmarshal(replaceSpecials(data, inQuotes), into)
}

// Valid is json.Valid for the same.
func Valid(data []byte) bool { return json.Valid(replaceSpecials(data, inQuotes)) }

// numberMark makes gjson take what follows for a number. It would skip a bare
// NaN, and so shift every later value. No UTF-8 text holds the mark.
const numberMark = "-\xff"

// Parse is for walking JSON of any shape. Read its values with Raw and Float.
func Parse(data []byte) (_ gjson.Result, valid bool) {
	if !Valid(data) {
		return gjson.Result{}, false
	}
	return ParseValid(data), true
}

// ParseValid is Parse for what is known to be valid.
func ParseValid(data []byte) gjson.Result {
	return gjson.ParseBytes(replaceSpecials(data, asNumbers))
}

// AppendStrict appends what is valid here as JSON that any reader takes: on one line, with NaN and
// Infinity in quotes, and with no character that could steer a terminal.
func AppendStrict(dst, data []byte) []byte {
	var compact bytes.Buffer
	_ = json.Compact(&compact, replaceSpecials(data, inQuotes))
	for _, r := range compact.String() {
		if unicode.IsControl(r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

// AppendServed appends it for a model's server: NaN as null, and an infinity as a number that overflows.
func AppendServed(dst, data []byte) []byte { return append(dst, replaceSpecials(data, asServed)...) }

// Depth is how deep the objects and lists are nested.
func Depth(data []byte) (deepest int) {
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
		case c == '}' || c == ']':
			depth--
		}
	}
	return deepest
}

// Raw is a value as it was written.
func Raw(value gjson.Result) string { return strings.ReplaceAll(value.Raw, numberMark, "") }

// Float is the value of a number.
func Float(value gjson.Result) float64 {
	if special, ok := strings.CutPrefix(value.Raw, numberMark); ok {
		value.Num, _ = strconv.ParseFloat(special, 64)
	}
	return value.Num
}

var specials = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// These stand in their place.
var (
	inQuotes  = [3]string{`"NaN"`, `"Infinity"`, `"-Infinity"`}
	asNumbers = [3]string{numberMark + "NaN", numberMark + "Infinity", numberMark + "-Infinity"}
	asServed  = [3]string{"null", "1e999", "-1e999"}
)

func replaceSpecials(data []byte, with [3]string) []byte {
	var out []byte
	copied, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for kind, special := range specials {
				if bytes.HasPrefix(data[i:], special) {
					out = append(append(out, data[copied:i]...), with[kind]...)
					copied = i + len(special)
					i = copied - 1
					break
				}
			}
		}
	}
	if out == nil {
		return data
	}
	return append(out, data[copied:]...)
}

// Float32 is a number, or a string that holds one.
type Float32 float32

// UnmarshalJSON implements json.Unmarshaler.
func (f *Float32) UnmarshalJSON(text []byte) error {
	value, err := ParseFloat32(string(text))
	*f = Float32(value)
	return err
}

// ParseFloat32 reads a Float32. It rounds once, straight to 32 bits.
func ParseFloat32(text string) (float32, error) {
	value, err := strconv.ParseFloat(strings.Trim(text, `"`), 32)
	return float32(value), err
}

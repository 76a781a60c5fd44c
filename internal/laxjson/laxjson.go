// Package laxjson reads the JSON of programs that write NaN and Infinity bare.
package laxjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

// Unmarshal is json.Unmarshal, with bare NaN, Infinity and -Infinity read as
// the strings of those names.
func Unmarshal(data []byte, into any) error {
	return json.Unmarshal(quoteSpecials(data), into)
}

// Valid is json.Valid for the same.
func Valid(data []byte) bool { return json.Valid(quoteSpecials(data)) }

var specials = [][]byte{[]byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

func quoteSpecials(data []byte) []byte {
	var out []byte
	copied, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for _, special := range specials {
				if bytes.HasPrefix(data[i:], special) {
					out = fmt.Appendf(append(out, data[copied:i]...), `"%s"`, special)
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

// UnmarshalJSON rounds once, straight to 32 bits.
func (f *Float32) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 32)
	*f = Float32(value)
	return err
}

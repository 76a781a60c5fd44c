package schema

import (
	"bytes"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// MaxKeyBytes bounds a key in a bucket.
const MaxKeyBytes = 1024

// wholeWithZeros is how pandas writes an integer to CSV once its column has a gap.
var wholeWithZeros = regexp.MustCompile(`^-?(0|[1-9]\d*)\.0+$`)

// AppendValue spells a value that is not null so that equal numbers are equal texts, whatever their type.
// A text stays as it is.
func AppendValue(dst []byte, a *table.Array, i int) []byte {
	start := len(dst)
	dst = table.AppendText(dst, a, i)
	text := dst[start:]
	f := a.Field
	isJSONNumber := f.Is(table.RawJSON) && (a.Bytes(i)[0] == '-' || a.Bytes(i)[0]-'0' <= 9)
	isNumber := isJSONNumber || f.Kind == table.Float || f.Kind == table.Decimal
	switch {
	case isNumber && bytes.ContainsAny(text, "eE"):
		value, _ := strconv.ParseFloat(string(text), 64)
		if !math.IsInf(value, 0) {
			dst = strconv.AppendFloat(dst[:start], value, 'f', -1, 64)
		}
	case !bytes.Contains(text, []byte(".")):
	case isNumber, f.Meta(wire.CellsKey) == wire.CellsValue && wholeWithZeros.Match(text):
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	if isNumber && string(dst[start:]) == "-0" {
		return append(dst[:start], '0')
	}
	return dst
}

// AppendKeyPart adds a column's value to a key, after a dot unless it is the first. A byte that is
// no letter, digit, - or _ is written =XX, and an empty value is a lone =.
func AppendKeyPart(key, value []byte) []byte {
	if len(key) > 0 {
		key = append(key, '.')
	}
	if len(value) == 0 {
		return append(key, '=')
	}
	for _, b := range value {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' {
			key = append(key, b)
		} else {
			key = fmt.Appendf(key, "=%02X", b)
		}
	}
	return key
}

// KeyParts gives the values that a key was made of.
func KeyParts(key string) []string {
	parts := strings.Split(key, ".")
	for i, part := range parts {
		// A lone = does not unescape, and so gives the empty value that it stands for.
		parts[i], _ = url.PathUnescape(strings.ReplaceAll(part, "=", "%"))
	}
	return parts
}

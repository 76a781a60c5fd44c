package wire

import (
	"fmt"
	"net/url"
	"strings"
)

// MaxKeyBytes bounds a key in a bucket.
const MaxKeyBytes = 1024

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

// Package stored has what is needed only to read back what this release or an earlier one has stored.
package stored

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// AppendFormerKeyValue spells a value as buckets were keyed before keys compared by value: the float 5 as 5.0.
func AppendFormerKeyValue(dst []byte, a *table.Array, i int) []byte {
	return table.AppendText(dst, a, i)
}

// AppendLists appends, to an object that is still open, the keys that say which of its texts
// stand for bytes, and which are the cells of a CSV file.
func AppendLists(object []byte, binary, cells []string) []byte {
	object = appendList(object, wire.BinaryKey, binary)
	return appendList(object, wire.CellsListKey, cells)
}

func appendList(object []byte, key string, names []string) []byte {
	if len(names) == 0 {
		return object
	}
	object = fmt.Appendf(object, `,"%s":[`, key)
	for _, name := range names {
		object = append(table.AppendJSONString(object, []byte(name)), ',')
	}
	object[len(object)-1] = ']'
	return object
}

// CheckFormat refuses what a later release stored. What others made has no format.
func CheckFormat(what, format string) error {
	if format != "" && format != wire.Format {
		return fmt.Errorf("%s has Volley's format %q, and this worker reads format %s; use a newer worker",
			what, format, wire.Format)
	}
	return nil
}

// FirstOfLetter is the header Volley-First of a dead letter from before it had one, or empty. Such a
// letter has only its id, PIPELINE:GENERATION:SOURCE:TIME:KIND:ROWS.
func FirstOfLetter(id, source string) string {
	_, rest, _ := strings.Cut(id, ":"+source+":")
	parts := strings.Split(rest, ":")
	nanoseconds, err := strconv.ParseInt(parts[0], 36, 64)
	if err != nil {
		return ""
	}
	first := fmt.Sprint(nanoseconds, source[max(0, strings.LastIndex(source, ":")):])
	switch {
	case len(parts) < 3 || parts[1] == "m":
		return first
	case strings.Contains(parts[2], "-"):
		return first + ":" + parts[2]
	}
	// Several ranges have only a hash. They go after the message's own rows, so as to take the place of none.
	from := (1 + int(crc32.ChecksumIEEE([]byte(parts[2]))%1000)) * wire.MaxRows
	return fmt.Sprintf("%s:%d-%d", first, from, from+wire.MaxRows)
}

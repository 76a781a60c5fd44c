package jsonl

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
)

// Form is how a message holds its rows.
type Form uint8

// The forms. One object that ends in a line break counts as Lines.
const (
	Lines Form = iota
	Object
	Array
)

const space = " \t\r\n\ufeff"

var errNoObject = errors.New("it is not a whole JSON object, an array of objects, or JSON Lines")

// Starts reports whether a message begins as JSON rows do.
func Starts(payload []byte) bool {
	text := trimStart(payload)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

func trimStart(text []byte) []byte {
	if len(text) > 0 && text[0] == '{' {
		return text
	}
	return bytes.TrimLeft(text, space)
}

func trim(text []byte) []byte {
	if len(text) > 0 && text[len(text)-1] == '}' {
		return trimStart(text)
	}
	return bytes.Trim(text, space)
}

// Split finds the text of each row, and leaves it to [Row.Scan] to see whether that is JSON.
func Split(payload []byte, maxRows int) (form Form, items [][]byte, err error) {
	text := trim(payload)
	add := func(item []byte) bool {
		if item = trim(item); len(item) > 0 {
			items = append(items, item)
		}
		return len(items) <= maxRows
	}
	isOneLine := bytes.IndexByte(text, '\n') < 0
	switch {
	case len(text) == 0:
		return form, nil, errors.New("it is empty; write [] for no rows")
	case text[0] == '[':
		form = Array
		err = textfile.EachItem(text, add)
	case isOneLine && payload[len(payload)-1] == '\n':
		add(text)
	case isOneLine || laxjson.Valid(text):
		form = Object
		add(text)
	case startsIndented(text):
		// An inner object on a line of its own must not pass for a row.
		err = errNoObject
	default:
		bytes.Lines(text)(add)
	}
	if len(items) > maxRows {
		err = fmt.Errorf("%w: it has more than %d rows; send fewer in each message", table.ErrTooLarge, maxRows)
	}
	return form, items, err
}

// startsIndented holds if the first line is the start of an object that goes on.
func startsIndented(text []byte) bool {
	first, _, _ := bytes.Cut(text, []byte("\n"))
	first = trim(first)
	return bytes.ContainsAny(first[len(first)-1:], "{[,")
}

// Join is the reverse of Split.
func (f Form) Join(items [][]byte) []byte {
	switch {
	case f == Array || len(items) == 0:
		return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
	case f == Object && len(items) == 1:
		return items[0]
	}
	return append(bytes.Join(items, []byte("\n")), '\n')
}

// Group joins the rows, in order, into messages of at most maxBytes. A larger row is a message by itself.
func (f Form) Group(items [][]byte, maxRows, maxBytes int, yield func(rows table.Range, data []byte)) {
	for from := 0; from < len(items); {
		to := from + 1
		size := len(items[from]) + len("[]")
		for to < len(items) && to-from < maxRows && size+len(items[to])+1 <= maxBytes {
			size += len(items[to]) + 1
			to++
		}
		yield(table.Range{From: from, To: to}, f.Join(items[from:to]))
		from = to
	}
}

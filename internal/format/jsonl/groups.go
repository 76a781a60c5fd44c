package jsonl

import (
	"bytes"
	"errors"
	"io"

	"github.com/volley-inference/volley/internal/format/textfile"
)

// groupBytes is about how much of an array is gathered at once.
const groupBytes = 1 << 20

// ErrNoRows is for a Text that does not start with any.
var ErrNoRows = errors.New("it starts with no whole JSON object; " + recordsAdvice)

// Text is the rows of a file, before they are read.
type Text struct {
	io.Reader
	IsArray bool
}

// Groups yields the text of all rows, some at a time, and says if the file has paused after them.
func (t Text) Groups(yield func(items [][]byte, hasPaused bool) error) (err error) {
	if t.IsArray {
		err = t.groupItems(yield)
	} else {
		err = textfile.Spans(t.Reader, func(lines *textfile.Lines, hasPaused bool) error {
			items, err := gather(objects{lines}, textfile.MaxRowBytes*4)
			if err == io.EOF { //nolint:errorlint // A wrapped EOF is a fault.
				err = nil
			}
			return errors.Join(yield(items, hasPaused), err)
		})
	}
	if err == io.EOF { //nolint:errorlint // The same.
		return nil
	}
	return err
}

func (t Text) groupItems(yield func(items [][]byte, hasPaused bool) error) error {
	all := objects{textfile.NewItems(textfile.WithoutPauses(t.Reader))}
	for {
		items, end := gather(all, groupBytes)
		if err := yield(items, false); err != nil {
			return err
		}
		if end != nil {
			return end
		}
	}
}

// gather puts each row on one line.
func gather(o objects, maxBytes int) (items [][]byte, end error) {
	for size := 0; size < maxBytes; {
		item, err := o.nextLine()
		if err != nil {
			return items, err
		}
		size += len(item)
		items = append(items, bytes.Map(withoutLineBreak, item))
	}
	return items, nil
}

func withoutLineBreak(r rune) rune {
	if r == '\n' || r == '\r' {
		return ' '
	}
	return r
}

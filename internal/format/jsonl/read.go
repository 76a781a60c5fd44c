// Package jsonl reads and writes JSON Lines.
package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Read learns the columns and their types from sample, which is the same text or its start.
func Read(text, sample io.Reader, chunkRows int) (table.Chunks, error) {
	root, err := learnShape(textfile.NewLines(sample))
	if err != nil {
		return table.Chunks{}, err
	}
	r := &reader{textfile.NewLines(text), root}
	return textfile.Chunks(root.field("").Children, chunkRows, r.appendRow), nil
}

// nextObject skips blank lines. A line that is no object gives a reason instead.
func nextObject(l *textfile.Lines) (object gjson.Result, reason string, err error) {
	var line []byte
	for len(line) == 0 {
		line, err = l.Next()
		if err != nil {
			return object, "", err
		}
		line = bytes.Trim(line, " \t\x1a\ufeff")
	}
	object, _ = laxjson.Parse(line)
	if !object.IsObject() {
		return gjson.Result{}, "the line is not one whole JSON object", nil
	}
	return object, "", nil
}

func learnShape(l *textfile.Lines) (*shape, error) {
	root := &shape{kind: objectShape, isRow: true}
	for objects := 0; ; {
		object, reason, err := nextObject(l)
		switch {
		case errors.Is(err, io.EOF) && objects == 0:
			return nil, errors.New(
				"no line of it is a whole JSON object; write one object on each line, without indentation")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case reason == "":
			objects++
			if !root.learn(object, 0) {
				return nil, fmt.Errorf("line %d brings the columns to more than %d", l.Number, maxKeys)
			}
		}
	}
}

type reader struct {
	*textfile.Lines
	root *shape
}

func (r *reader) appendRow(columns []table.Array) (textfile.Row, error) {
	object, reason, err := nextObject(r.Lines)
	if err != nil {
		return textfile.Row{}, err
	}
	if fault := r.root.appendFields(columns, object); reason == "" {
		reason = fault
	}
	if bytes.Contains(r.Bytes(), []byte(wire.ErrorColumn)) && reason == "" {
		reason = object.Get(wire.ErrorColumn).String()
	}
	return textfile.Row{Line: r.Number, Bytes: len(object.Raw), Fault: reason}, nil
}

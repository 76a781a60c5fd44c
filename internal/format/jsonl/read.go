// Package jsonl reads and writes JSON Lines. It also reads one array of such objects.
package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Columns are those of a file, with their types.
type Columns struct {
	root    *shape
	objects int
}

// Read goes through the lines again, now that their columns are known.
func (c *Columns) Read(lines *textfile.Lines, chunkRows int) table.Chunks {
	r := &reader{lines, c.root}
	chunks := textfile.Chunks(c.root.field("").Children, chunkRows, r.appendRow)
	isNested := func(s *shape) bool { return s.kind == listShape || s.kind == objectShape || s.kind == sparseShape }
	if c.objects == 1 && slices.ContainsFunc(c.root.fields, isNested) {
		chunks.Hint = "the file is one JSON object, and so one row; " + recordsAdvice
	}
	return chunks
}

const recordsAdvice = "write an object for each row, on a line each or in one array, " +
	"as pandas does with orient='records'"

// nextObject skips blank lines. A line that is no object gives a reason instead.
func nextObject(l *textfile.Lines) (object gjson.Result, reason string, err error) {
	var line []byte
	for len(line) == 0 {
		line, err = l.Next()
		if err != nil {
			return object, "", err
		}
		line = bytes.Trim(line, " \t\r\n\x1a\ufeff")
	}
	object, _ = laxjson.Parse(line)
	if !object.IsObject() {
		return gjson.Result{}, "the " + l.Unit + " is not one whole JSON object", nil
	}
	return object, "", nil
}

// Learn reads to the end, since any line may widen a column's type.
func Learn(l *textfile.Lines) (*Columns, error) {
	root := &shape{kind: objectShape, isRow: true}
	for objects := 0; ; {
		object, reason, err := nextObject(l)
		switch {
		case errors.Is(err, io.EOF) && objects == 0:
			return nil, fmt.Errorf("no %s of it is a whole JSON object; %s", l.Unit, recordsAdvice)
		case errors.Is(err, io.EOF):
			return &Columns{root, objects}, nil
		case err != nil:
			return nil, err
		case reason == "":
			objects++
			if !root.learn(object, 0) {
				return nil, fmt.Errorf("%s %d brings the columns to more than %d", l.Unit, l.Number, maxKeys)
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
	row := textfile.Row{Bytes: len(object.Raw), Fault: reason}
	if r.Unit == "line" {
		row.Line = r.Number
	}
	return row, nil
}

// Package jsonl reads and writes JSON Lines. It also reads one array of such objects.
package jsonl

import (
	"bytes"
	"io"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
)

const recordsAdvice = "write an object for each row, on a line each or in one array, " +
	"as pandas does with orient='records'"

// Read goes through the text again, now that its columns are known.
func (c *Columns) Read(text io.Reader, bounds textfile.Bounds) (chunks table.Chunks) {
	fields, f := c.root.field("").Children, file{c.root}
	if c.isArray {
		chunks = textfile.Chunks(fields, bounds.Rows, f.Start(c.lines(text)).AppendRow)
	} else {
		chunks = textfile.ReadAhead(text, 0, fields, f, bounds)
	}
	isNested := func(s *shape) bool { return s.kind == listShape || s.kind == objectShape || s.kind == sparseShape }
	if c.objects == 1 && slices.ContainsFunc(c.root.fields, isNested) {
		chunks.Hint = "the file is one JSON object, and so one row; " + recordsAdvice
	}
	return chunks
}

// objects reads one from each line.
type objects struct {
	*textfile.Lines
	flat flatRow
}

// nextLine skips blank ones.
func (o *objects) nextLine() (line []byte, err error) {
	for len(line) == 0 && err == nil {
		line, err = o.Next()
		if len(line) > 0 && (line[0] != '{' || line[len(line)-1] != '}') {
			line = bytes.Trim(line, " \t\r\n\x1a\ufeff")
		}
	}
	return line, err
}

// parse gives a reason for a line that is no object.
func (o *objects) parse(line []byte) (object gjson.Result, reason string) {
	object, _ = laxjson.Parse(line)
	if !object.IsObject() {
		return gjson.Result{}, "the " + o.Unit + " is not one whole JSON object"
	}
	return object, ""
}

// file is a textfile.Format that has nothing more to learn.
type file struct{ root *shape }

func (f file) Start(lines *textfile.Lines) *reader { return &reader{objects{Lines: lines}, f.root} }

func (file) Accept(*reader) bool { return true }

type reader struct {
	objects
	root *shape
}

// AppendRow is a textfile.RowReader.
func (r *reader) AppendRow(columns []table.Array) (row textfile.Row, err error) {
	line, err := r.nextLine()
	if err != nil {
		return row, err
	}
	row.Bytes = len(line)
	if r.Unit == "line" {
		row.Line = r.Number
	}
	if r.flat.scan(line, r.root) {
		r.flat.appendTo(columns, line)
		return row, nil
	}
	object, reason := r.parse(line)
	row.Fault = r.root.appendObject(columns, object, line, reason)
	return row, nil
}

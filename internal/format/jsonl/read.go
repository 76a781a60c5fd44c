// Package jsonl reads and writes JSON Lines, and reads one array of such objects. A table of JSON has
// one column, with the text of each row, so that no row's keys or types reach another.
package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

const recordsAdvice = "write an object for each row, on a line each or in one array, " +
	"as pandas does with orient='records'"

var messageSchema = &table.Schema{Fields: []*table.Field{table.NewRawJSON("", table.Objects)}}

// AsText makes a table of the rows of a message, and reuses its slices. It points into a lone row.
func AsText(t *table.Table, items [][]byte) {
	var column table.Array
	if len(items) == 1 {
		ends := le.AppendUint32(make([]byte, 4, 8), uint32(len(items[0])))
		column = table.Array{Field: messageSchema.Fields[0], Len: 1, Offsets: ends, Values: slices.Clip(items[0])}
	} else {
		column.Reset(messageSchema.Fields[0])
		for _, item := range items {
			column.AppendBytes(item)
		}
	}
	*t = table.Table{Schema: messageSchema, Batches: table.Resize(t.Batches, 1)}
	t.Batches[0] = table.Batch{Rows: len(items), Columns: append(t.Batches[0].Columns[:0], column)}
}

// ReadMessage refuses a payload in which no row is an object.
func ReadMessage(t *table.Table, payload []byte) error {
	form, items, err := Split(payload, wire.MaxRows)
	switch {
	case err != nil:
		return err
	case len(items) == 0 || slices.ContainsFunc(items, IsObject):
		AsText(t, items)
		return nil
	case form == Object:
		return errors.New(new(Row).Scan(items[0]))
	}
	return errNoObject
}

// Read goes through a file again, now that its keys are known.
func (k *Keys) Read(text io.Reader, bounds textfile.Bounds) (chunks table.Chunks) {
	rows := table.NewRawJSON("", table.Objects)
	rows.Values = k.root.field("", true)
	if k.isArray {
		chunks = textfile.Chunks([]*table.Field{rows}, bounds.Rows, objects{k.lines(text)}.AppendRow)
	} else {
		chunks = textfile.ReadAhead(text, 0, []*table.Field{rows}, file{}, bounds)
	}
	isNested := func(s *shape) bool { return s.kind.IsNested() }
	if k.root.given == 1 && slices.ContainsFunc(k.root.fields, isNested) {
		chunks.Hint = "the file is one JSON object, and so one row; " + recordsAdvice
	}
	return chunks
}

// objects reads one from each line.
type objects struct{ *textfile.Lines }

// nextLine skips blank ones.
func (o objects) nextLine() (line []byte, err error) {
	for len(line) == 0 && err == nil {
		line, err = o.Next()
		if len(line) > 0 && (line[0] != '{' || line[len(line)-1] != '}') {
			line = bytes.Trim(line, " \t\r\n\x1a\ufeff")
		}
	}
	return line, err
}

// AppendRow is a textfile.RowReader.
func (o objects) AppendRow(columns []table.Array) (row textfile.Row, err error) {
	line, err := o.nextLine()
	if err != nil {
		return row, err
	}
	row.Bytes = len(line)
	if o.Unit == "line" {
		row.Line = o.Number
	}
	columns[0].AppendBytes(line)
	return row, nil
}

// file is a textfile.Format that has nothing more to learn.
type file struct{}

func (file) Start(lines *textfile.Lines) objects { return objects{lines} }

func (file) Accept(objects) bool { return true }

// InColumns turns the chunks of a file into typed columns. There a key that a row lacks is a null, so a row
// fails that has a look-alike in its place.
func InColumns(text table.Chunks) table.Chunks {
	keys := text.Fields[0].Values
	lookAlikes := make([][]string, len(keys.Children))
	for i, f := range keys.Children {
		if f.Given < keys.Given {
			lookAlikes[i] = LookAlikes(keys, f.Name)
		}
	}
	typed := text
	typed.Fields = append(slices.Clip(keys.Children), text.Fields[1])
	typed.Next = func() (table.Chunk, error) {
		chunk, err := text.Next()
		if err != nil {
			return chunk, err
		}
		columns, faults, err := Typed(&chunk.Columns[0])
		for i := range columns {
			for row := 0; row < chunk.Rows && lookAlikes[i] != nil; row++ {
				if columns[i].IsAbsent(row) && faults[row] == "" {
					faults[row] = standInFault(chunk.Columns[0].Bytes(row), columns[i].Field.Name, lookAlikes[i])
				}
			}
		}
		chunk.Columns = append(columns, errorColumn(faults))
		return chunk, err
	}
	return typed
}

func standInFault(text []byte, name string, lookAlikes []string) string {
	var row Row
	row.Scan(text)
	row.Descend()
	for _, key := range row.Keys("") {
		if slices.Contains(lookAlikes, key.Path) {
			return fmt.Sprintf("it has %s where other rows have %s, which one column cannot hold; "+
				"spell them alike, or send the file as JSON", errtext.Quote(key.Path), errtext.Quote(name))
		}
	}
	return ""
}

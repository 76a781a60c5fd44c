package testkit

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Column is a column for [Stream], with its values as a JSON array.
type Column struct {
	Name     string
	Type     arrow.DataType
	Values   string
	Metadata map[string]string
}

// Col makes a Column without metadata.
func Col(name string, dataType arrow.DataType, values string) Column {
	return Column{Name: name, Type: dataType, Values: values}
}

// Record has the Arrow library build a record batch.
func Record(t Fataler, columns ...Column) arrow.Record {
	t.Helper()
	fields := make([]arrow.Field, len(columns))
	arrays := make([]arrow.Array, len(columns))
	for i, c := range columns {
		var err error
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type, Nullable: true, Metadata: arrow.MetadataFrom(c.Metadata)}
		arrays[i], _, err = array.FromJSON(memory.DefaultAllocator, c.Type, strings.NewReader(c.Values),
			array.WithUseNumber())
		Must(t, err)
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(arrays[0].Len()))
}

// Stream has the Arrow library write an IPC stream of one batch.
func Stream(t Fataler, columns ...Column) []byte {
	t.Helper()
	return WriteStream(t, Record(t, columns...))
}

// WriteStream has the Arrow library write an IPC stream.
func WriteStream(t Fataler, records ...arrow.Record) []byte {
	t.Helper()
	var out bytes.Buffer
	writer := ipc.NewWriter(&out, ipc.WithSchema(records[0].Schema()))
	for _, record := range records {
		Must(t, writer.Write(record))
	}
	Must(t, writer.Close())
	return out.Bytes()
}

// Table is an IPC stream as the Arrow library reads it.
type Table struct {
	Schema *arrow.Schema
	Rows   int
	// Cells holds each column's values, as the library prints them.
	Cells map[string][]string
}

// Null is how a null is printed in a Table.
const Null = array.NullValueStr

// ReadStream has the Arrow library read an IPC stream.
func ReadStream(t Fataler, stream []byte) Table {
	t.Helper()
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	Must(t, err)
	table := Table{Schema: reader.Schema(), Cells: map[string][]string{}}
	for reader.Next() {
		record := reader.Record()
		table.Rows += int(record.NumRows())
		for c, column := range record.Columns() {
			name := record.ColumnName(c)
			for i := range column.Len() {
				cell := []byte(column.ValueStr(i))
				var compact bytes.Buffer
				if arrow.IsNested(column.DataType().ID()) && json.Compact(&compact, cell) == nil {
					cell = compact.Bytes()
				}
				table.Cells[name] = append(table.Cells[name], string(cell))
			}
		}
	}
	Must(t, reader.Err())
	return table
}

// Names joins the column names with commas.
func (table Table) Names() string {
	var names []string
	for _, field := range table.Schema.Fields() {
		names = append(names, field.Name)
	}
	return strings.Join(names, ",")
}

// Want ends the test unless a column's cells, joined with "|", are as given.
func (table Table) Want(t Fataler, column, cells string) {
	t.Helper()
	if got := strings.Join(table.Cells[column], "|"); got != cells {
		t.Fatalf("column %s is %s, want %s (all: %v)", column, got, cells, table.Cells)
	}
}

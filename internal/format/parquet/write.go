package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

const magic = "PAR1"

// Encoder has the library write each row group as a file of its own, and
// joins these. The library alone could not go on with a file after a restart.
type Encoder struct {
	out      io.Writer
	physical *table.Schema
	schema   *arrow.Schema
	// fields have the metadata that physical lacks, and keyValues go into the footer.
	fields    []*table.Field
	keyValues []table.KeyValue

	written int64
	footer  *metadata.FileMetaData
}

type checkpoint struct {
	Written int64
	Footer  []byte
}

// NewEncoder starts a file or, given a checkpoint, goes on with one.
func NewEncoder(
	out io.Writer, fields []*table.Field, keyValues []table.KeyValue, resume json.RawMessage,
) (_ *Encoder, err error) {
	defer recoverLibrary(&err)
	e := &Encoder{out: out, physical: &table.Schema{}}
	// Readers restore categoricals, durations and zones from the stored schema.
	stored := make([]*table.Field, len(fields))
	for i, f := range fields {
		stored[i] = table.Plain(f, f.Decoded().IsText())
		e.fields = append(e.fields, table.Plain(f, false))
		e.physical.Fields = append(e.physical.Fields, table.Bare(e.fields[i]))
		if isOrdered(f) {
			stored[i] = withPlainValues(f)
			e.physical.Fields[i] = table.Bare(stored[i])
		}
	}
	arrowSchema := base64.StdEncoding.EncodeToString(ipc.AppendSchema(nil, stored, keyValues))
	e.keyValues = []table.KeyValue{{Key: storedSchemaKey, Value: arrowSchema}}
	if schema := sparkSchema(e.fields); schema != "" {
		e.keyValues = append(e.keyValues, table.KeyValue{Key: sparkSchemaKey, Value: schema})
	}
	reader, err := arrowipc.NewReader(bytes.NewReader(ipc.AppendStream(nil,
		&table.Table{Schema: e.physical, Metadata: keyValues})))
	if err != nil {
		return nil, err
	}
	e.schema = reader.Schema()
	properties := e.propertiesFor(nil)
	for i, f := range e.schema.Fields() {
		alone := arrow.NewSchema([]arrow.Field{f}, nil)
		if _, err := pqarrow.ToParquet(alone, properties, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fmt.Errorf("column %q is %s, which Parquet cannot hold; write Arrow, or leave it out with %s",
				f.Name, fields[i].Type(), setting.Keep)
		}
	}
	if resume == nil {
		e.written = int64(len(magic))
		_, err = io.WriteString(out, magic)
		return e, err
	}
	var saved checkpoint
	if err := json.Unmarshal(resume, &saved); err != nil {
		return nil, err
	}
	e.written = saved.Written
	e.footer, err = metadata.NewFileMetaData(saved.Footer, nil)
	return e, err
}

// Encode makes a row group, and returns the step that adds it to the file. Several goroutines may call it at once.
func (e *Encoder) Encode(batches []table.Batch) (add func() error, err error) {
	groups, err := e.gather(batches)
	if err != nil {
		return nil, err
	}
	files := make([][]byte, len(groups))
	for i, group := range groups {
		files[i], err = e.encodeAsFile(group)
		if err != nil {
			return nil, err
		}
	}
	return func() error { return e.addGroupsOf(files...) }, nil
}

func (e *Encoder) encodeAsFile(group []table.Batch) (_ []byte, err error) {
	defer recoverLibrary(&err)
	var file bytes.Buffer
	file.Grow(table.New(nil, nil, group...).Size())
	writer, err := pqarrow.NewFileWriter(e.schema, &file, e.propertiesFor(group), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, err
	}
	for _, entry := range e.keyValues {
		if err := writer.AppendKeyValueMetadata(entry.Key, entry.Value); err != nil {
			return nil, err
		}
	}
	for _, batch := range group {
		if err := writer.WriteBuffered(e.asRecord(batch)); err != nil {
			return nil, err
		}
	}
	err = writer.Close()
	return file.Bytes(), err
}

// asRecord shares the batch's memory.
func (e *Encoder) asRecord(batch table.Batch) arrow.Record {
	columns := make([]arrow.Array, len(batch.Columns))
	for i := range columns {
		columns[i] = array.MakeFromData(asData(&batch.Columns[i], e.schema.Field(i).Type))
	}
	return array.NewRecord(e.schema, columns, int64(batch.Rows))
}

// asData takes an array in a plain layout.
func asData(a *table.Array, t arrow.DataType) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if a.Nulls > 0 && a.Validity != nil {
		buffers[0] = memory.NewBufferBytes(a.Validity)
	}
	offsets, values := memory.NewBufferBytes(a.Offsets), memory.NewBufferBytes(a.Values)
	switch a.Field.Layout() {
	case table.LayoutBits, table.LayoutFixed:
		buffers = append(buffers, values)
	case table.LayoutBytes:
		buffers = append(buffers, offsets, values)
	case table.LayoutList:
		buffers = append(buffers, offsets)
	case table.LayoutDictionary:
		dictionary := asData(a.Dictionary, t.(*arrow.DictionaryType).ValueType)
		return array.NewDataWithDictionary(t, a.Len, append(buffers, values), a.Nulls, 0, dictionary.(*array.Data))
	}
	var children []arrow.ArrayData
	for i := range a.Children {
		children = append(children, asData(&a.Children[i], t.(arrow.NestedType).Fields()[i].Type))
	}
	return array.NewData(t, a.Len, buffers, children, a.Nulls, 0)
}

func (e *Encoder) addGroupsOf(files ...[]byte) error {
	for _, file := range files {
		footerEnd := len(file) - 8
		footerStart := footerEnd - int(binary.LittleEndian.Uint32(file[footerEnd:]))
		footer, err := metadata.NewFileMetaData(file[footerStart:footerEnd], nil)
		if err != nil {
			return err
		}
		moveGroups(footer, e.written-int64(len(magic)))
		if e.footer == nil {
			e.footer = footer
		} else {
			e.footer.RowGroups = append(e.footer.RowGroups, footer.RowGroups...)
			e.footer.NumRows += footer.NumRows
		}
		n, err := e.out.Write(file[len(magic):footerStart])
		e.written += int64(n)
		if err != nil {
			return err
		}
	}
	return nil
}

func moveGroups(footer *metadata.FileMetaData, by int64) {
	for _, group := range footer.RowGroups {
		offsets := []*int64{group.FileOffset}
		for _, column := range group.Columns {
			offsets = append(offsets, &column.FileOffset, &column.MetaData.DataPageOffset,
				column.MetaData.DictionaryPageOffset, column.MetaData.IndexPageOffset)
		}
		for _, offset := range offsets {
			if offset != nil && *offset > 0 {
				*offset += by
			}
		}
		group.Ordinal = nil
	}
}

// Checkpoint returns what a resumed Encoder needs.
func (e *Encoder) Checkpoint() (any, error) {
	footer, err := e.encodeFooter()
	return checkpoint{e.written, footer}, err
}

func (e *Encoder) encodeFooter() ([]byte, error) {
	if e.footer == nil {
		empty, err := e.encodeAsFile(nil)
		if err == nil {
			err = e.addGroupsOf(empty)
		}
		if err != nil {
			return nil, err
		}
	}
	dropFalseStatistics(e.footer, e.fields)
	var footer bytes.Buffer
	_, err := e.footer.WriteTo(&footer, nil)
	return footer.Bytes(), err
}

// Close writes the footer.
func (e *Encoder) Close() error {
	footer, err := e.encodeFooter()
	if err == nil {
		footer, err = annotate(footer, e.fields)
	}
	if err == nil {
		_, err = e.out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
	}
	return err
}

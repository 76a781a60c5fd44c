package tables

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/volley-inference/volley/internal/arrowipc"
)

const parquetMagic = "PAR1"

// parquetEncoder has the library write each row group as a file of its own, and
// joins these. The library alone could not go on with a file after a restart.
type parquetEncoder struct {
	out        io.Writer
	physical   *arrowipc.Schema
	schema     *arrow.Schema
	stored     string
	properties *parquet.WriterProperties

	group   *pqarrow.FileWriter
	buffer  bytes.Buffer
	written int64
	footer  *metadata.FileMetaData
}

type parquetCheckpoint struct {
	Written int64
	Footer  []byte
}

func newParquetEncoder(out io.Writer, fields []*arrowipc.Field, keyValues []arrowipc.KeyValue, resume json.RawMessage) (_ *parquetEncoder, err error) {
	defer recoverLibrary(&err)
	e := &parquetEncoder{out: out, physical: &arrowipc.Schema{}}
	// Readers restore categoricals, durations and zones from the stored schema.
	stored := make([]*arrowipc.Field, len(fields))
	options := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false), parquet.WithCreatedBy("volley")}
	for i, f := range fields {
		stored[i] = arrowipc.Plain(f, f.Decoded().IsText())
		e.physical.Fields = append(e.physical.Fields, arrowipc.Bare(arrowipc.Plain(f, false)))
		options = append(options, parquet.WithDictionaryFor(f.Name, f.Decoded().IsText()))
	}
	e.stored = base64.StdEncoding.EncodeToString(arrowipc.AppendSchema(nil, stored, keyValues))
	e.properties = parquet.NewWriterProperties(options...)
	reader, err := ipc.NewReader(bytes.NewReader(arrowipc.AppendStream(nil, &arrowipc.Stream{Schema: e.physical, Metadata: keyValues})))
	if err != nil {
		return nil, err
	}
	e.schema = reader.Schema()
	for i, f := range e.schema.Fields() {
		if _, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{f}, nil), e.properties, pqarrow.DefaultWriterProps()); err != nil {
			return nil, fmt.Errorf("column %q is %s, which Parquet cannot hold; write Arrow, or leave it out with --keep", f.Name, fields[i].Type())
		}
	}
	if resume == nil {
		e.written = int64(len(parquetMagic))
		_, err = io.WriteString(out, parquetMagic)
		return e, err
	}
	var checkpoint parquetCheckpoint
	if err := json.Unmarshal(resume, &checkpoint); err != nil {
		return nil, err
	}
	e.written = checkpoint.Written
	e.footer, err = metadata.NewFileMetaData(checkpoint.Footer, nil)
	return e, err
}

func (e *parquetEncoder) startGroup() (err error) {
	e.buffer.Reset()
	if e.group, err = pqarrow.NewFileWriter(e.schema, &e.buffer, e.properties, pqarrow.DefaultWriterProps()); err != nil {
		return err
	}
	return e.group.AppendKeyValueMetadata(storedSchemaKey, e.stored)
}

func (e *parquetEncoder) write(batch arrowipc.Batch) (err error) {
	defer recoverLibrary(&err)
	if batch.Rows == 0 {
		return nil
	}
	if e.group == nil {
		if err := e.startGroup(); err != nil {
			return err
		}
	}
	reader, err := ipc.NewReader(bytes.NewReader(arrowipc.AppendStream(nil, &arrowipc.Stream{Schema: e.physical, Batches: []arrowipc.Batch{batch}})))
	if err != nil {
		return err
	}
	record, err := reader.Read()
	if err != nil {
		return err
	}
	return e.group.WriteBuffered(record)
}

func (e *parquetEncoder) endGroup() (err error) {
	defer recoverLibrary(&err)
	if e.group == nil {
		return nil
	}
	if err := e.group.Close(); err != nil {
		return err
	}
	data := e.buffer.Bytes()
	footerEnd := len(data) - 8
	footerStart := footerEnd - int(binary.LittleEndian.Uint32(data[footerEnd:]))
	footer, err := metadata.NewFileMetaData(data[footerStart:footerEnd], nil)
	if err != nil {
		return err
	}
	moveGroups(footer, e.written-int64(len(parquetMagic)))
	if e.group = nil; e.footer == nil {
		e.footer = footer
	} else {
		e.footer.RowGroups, e.footer.NumRows = append(e.footer.RowGroups, footer.RowGroups...), e.footer.NumRows+footer.NumRows
	}
	n, err := e.out.Write(data[len(parquetMagic):footerStart])
	e.written += int64(n)
	return err
}

func moveGroups(footer *metadata.FileMetaData, by int64) {
	for _, group := range footer.RowGroups {
		offsets := []*int64{group.FileOffset}
		for _, column := range group.Columns {
			offsets = append(offsets, &column.FileOffset, &column.MetaData.DataPageOffset, column.MetaData.DictionaryPageOffset, column.MetaData.IndexPageOffset)
		}
		for _, offset := range offsets {
			if offset != nil && *offset > 0 {
				*offset += by
			}
		}
		group.Ordinal = nil
	}
}

func (e *parquetEncoder) checkpoint() (any, error) {
	footer, err := e.encodeFooter()
	return parquetCheckpoint{e.written, footer}, err
}

func (e *parquetEncoder) encodeFooter() ([]byte, error) {
	if e.footer == nil && e.group == nil {
		if err := e.startGroup(); err != nil {
			return nil, err
		}
	}
	if err := e.endGroup(); err != nil {
		return nil, err
	}
	var footer bytes.Buffer
	_, err := e.footer.WriteTo(&footer, nil)
	return footer.Bytes(), err
}

func (e *parquetEncoder) close() error {
	footer, err := e.encodeFooter()
	if err == nil {
		_, err = e.out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), parquetMagic...))
	}
	return err
}

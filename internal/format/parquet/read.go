// Package parquet reads and writes Parquet through the Arrow library, and guards
// against what that misreads.
package parquet

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

const storedSchemaKey = "ARROW:schema"

// reader reads one row group at a time, as the library cannot join the
// dictionaries of several.
type reader struct {
	source io.ReaderAt
	size   int64
	rows   int

	file   *file.Reader
	arrow  *pqarrow.FileReader
	fields []*table.Field

	nextGroup       int
	columns         []*pqarrow.ColumnReader
	left, batchRows int64
	done, total     int64

	// lastBytes is the size of the last chunk. The next will need about as much.
	lastBytes int
	parser    ipc.Parser
}

// recoverLibrary, deferred, turns a panic of the Parquet library into an error.
func recoverLibrary(err *error) {
	if panicked := recover(); panicked != nil {
		*err = fmt.Errorf("it is damaged, or uses what the Parquet library lacks (%v); if other tools read it, %s",
			panicked, rewriteAdvice)
	}
}

// Read opens a file, to be read in chunks of at most so many rows.
func Read(source io.ReaderAt, size int64, rows int) (_ table.Chunks, err error) {
	defer recoverLibrary(&err)
	if err := checkFooter(source, size); err != nil {
		return table.Chunks{}, err
	}
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	r := &reader{source: source, size: size, rows: rows, parser: ipc.Parser{Limits: ipc.FileLimits}}
	r.file, err = file.NewParquetReader(io.NewSectionReader(source, 0, size), file.WithReadProps(properties))
	if err != nil {
		return table.Chunks{}, err
	}
	// Whole chunks of a large row group would take memory without bound.
	properties.BufferedStreamEnabled = true
	properties.BufferSize = int64(min(1<<20, max(16<<10, 8<<20/max(1, r.file.MetaData().Schema.NumColumns()))))
	for group := range r.file.NumRowGroups() {
		r.total += r.file.MetaData().RowGroup(group).NumRows()
	}
	// Some old writers leave the total at zero.
	if stated := r.file.NumRows(); stated != r.total && stated != 0 {
		return table.Chunks{}, fmt.Errorf("it is damaged: its footer counts %d rows, and its row groups %d",
			stated, r.total)
	}
	metadata, err := r.readSchema()
	progress := func() float64 { return float64(r.done) / float64(max(1, r.total)) }
	return withPandasIndex(table.Chunks{
		Fields:   r.fields,
		Metadata: metadata,
		Next:     r.next,
		Progress: progress,
	}, r.file.MetaData().KeyValueMetadata().FindValue("pandas"), r.total), err
}

func (r *reader) readSchema() (_ []table.KeyValue, err error) {
	if err := checkLists(r.file.MetaData().Schema.Root()); err != nil {
		return nil, err
	}
	stored := r.simplifyStoredSchema()
	r.arrow, err = pqarrow.NewFileReader(r.file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return nil, fmt.Errorf("%w; drop that column, or cast it to a plainer type", err)
	}
	fields := make([]arrow.Field, len(r.arrow.Manifest.Fields))
	for i, f := range r.arrow.Manifest.Fields {
		fields[i] = *f.Field
	}
	stream, err := r.fromLibrary(arrow.NewSchema(fields, nil), nil)
	if err != nil {
		return nil, err
	}
	for i, f := range stream.Schema.Fields {
		f = table.Bare(f)
		if len(stored.Schema.Fields) == len(fields) {
			// What Parquet has no word for is restored from the writer's own schema.
			own := table.Plain(stored.Schema.Fields[i], true)
			if own.Name == f.Name && table.Bare(own).Type() == f.Type() {
				f = own
			}
		}
		r.fields = append(r.fields, f)
	}
	return stored.Metadata, nil
}

// simplifyStoredSchema returns the Arrow schema that the writer left in the
// footer, and puts one in its place that the library can safely read.
func (r *reader) simplifyStoredSchema() *table.Table {
	stored := &table.Table{Schema: &table.Schema{}}
	for _, entry := range r.file.MetaData().KeyValueMetadata() {
		if entry.Key != storedSchemaKey {
			continue
		}
		data, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(entry.GetValue(), "="))
		parsed, err := (&ipc.Parser{Limits: ipc.FileLimits}).Parse(data)
		if err != nil {
			entry.Key = "unreadable"
			continue
		}
		fields := make([]*table.Field, len(parsed.Schema.Fields))
		for i, f := range parsed.Schema.Fields {
			fields[i] = table.Bare(table.Plain(f, true))
		}
		stored = parsed
		entry.Value = new(base64.StdEncoding.EncodeToString(ipc.AppendSchema(nil, fields, nil)))
	}
	return stored
}

func (r *reader) fromLibrary(schema *arrow.Schema, record arrow.Record) (*table.Table, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, r.lastBytes))
	writer := arrowipc.NewWriter(buffer, arrowipc.WithSchema(schema))
	if record != nil {
		if err := writer.Write(record); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	r.lastBytes = buffer.Len()
	return r.parser.Parse(buffer.Bytes())
}

func (r *reader) next() (_ table.Chunk, err error) {
	defer recoverLibrary(&err)
	for r.left == 0 {
		if r.nextGroup == r.file.NumRowGroups() {
			return table.Chunk{}, io.EOF
		}
		if err := r.openGroup(); err != nil {
			return table.Chunk{}, err
		}
	}
	count := min(r.left, r.batchRows)
	fields := make([]arrow.Field, len(r.columns))
	arrays := make([]arrow.Array, len(r.columns))
	for i, column := range r.columns {
		chunked, err := column.NextBatch(count)
		if err == nil && (int64(chunked.Len()) != count || len(chunked.Chunks()) != 1) {
			err = fmt.Errorf("%d rows could be read where the footer promises %d; it is damaged, or else %s",
				chunked.Len(), count, rewriteAdvice)
		}
		if err != nil {
			return table.Chunk{}, fmt.Errorf("column %q, after row %d: %w", r.fields[i].Name, r.done, err)
		}
		arrays[i] = chunked.Chunk(0)
		fields[i] = arrow.Field{Name: r.fields[i].Name, Type: arrays[i].DataType(), Nullable: true}
	}
	schema := arrow.NewSchema(fields, nil)
	stream, err := r.fromLibrary(schema, array.NewRecord(schema, arrays, count))
	if err != nil {
		return table.Chunk{}, fmt.Errorf("after row %d: %w", r.done, err)
	}
	for i, f := range stream.Schema.Fields {
		if want := table.Bare(r.fields[i]).Type(); f.Type() != want {
			return table.Chunk{}, fmt.Errorf("column %q was read as %s, not %s; %s",
				f.Name, f.Type(), want, rewriteAdvice)
		}
	}
	r.left = r.left - count
	r.done = r.done + count
	return table.Chunk{Batch: stream.Batches[0]}, nil
}

func (r *reader) openGroup() error {
	group := r.file.MetaData().RowGroup(r.nextGroup)
	r.left = group.NumRows()
	r.columns = r.columns[:0]
	r.nextGroup++
	if r.left <= 0 {
		r.left = 0
		return nil
	}
	r.batchRows = min(int64(r.rows), max(1, 4*table.ChunkBytes/max(1, group.TotalByteSize()/r.left)))
	leaves := map[int]bool{}
	for i := range group.NumColumns() {
		leaves[i] = true
		chunk, err := group.ColumnChunk(i)
		if err == nil {
			err = checkChunk(r.source, r.size, chunk)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", r.file.MetaData().Schema.Column(i).Path(), err)
		}
	}
	for i, field := range r.arrow.Manifest.Fields {
		if err := r.rehearse(field, false); err != nil {
			return fmt.Errorf("column %q: %w", field.Field.Name, err)
		}
		column, err := r.arrow.GetFieldReader(context.Background(), i, leaves, []int{r.nextGroup - 1})
		if err != nil {
			return fmt.Errorf("column %q: %w", field.Field.Name, err)
		}
		r.columns = append(r.columns, column)
	}
	return nil
}

// rehearse decodes the leaves of structs once here. The library reads them in
// goroutines of its own, where a panic would end the process.
func (r *reader) rehearse(field pqarrow.SchemaField, inStruct bool) error {
	for child := range slices.Values(field.Children) {
		if err := r.rehearse(child, inStruct || field.Field.Type.ID() == arrow.STRUCT); err != nil {
			return err
		}
	}
	if !inStruct || !field.IsLeaf() {
		return nil
	}
	pages, err := r.file.RowGroup(r.nextGroup - 1).GetColumnPageReader(field.ColIndex)
	if err != nil {
		return err
	}
	leaf := file.NewRecordReader(r.file.MetaData().Schema.Column(field.ColIndex), field.LevelInfo, field.Field.Type,
		memory.DefaultAllocator, r.file.BufferPool())
	defer leaf.Release()
	leaf.SetPageReader(pages)
	for left := r.left; left > 0; leaf.Reset() {
		count, err := leaf.ReadRecords(min(left, r.batchRows))
		left -= count
		if err != nil || count == 0 {
			return errors.Join(errors.New("it has fewer rows than the footer promises"), err)
		}
	}
	return nil
}

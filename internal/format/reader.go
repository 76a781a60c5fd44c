// Package format reads and writes the files that hold tables: Parquet, Arrow,
// CSV, TSV and JSON Lines. It tells which is which; each has a package below this one.
package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
)

// ReadOptions say how to read a file. Zero values work.
type ReadOptions struct {
	// Rows is the size of a batch, where the format leaves that open.
	Rows int
	// Encoding is that of text without a byte-order mark. Empty is UTF-8.
	Encoding string
	// Decimal is cells.Point or cells.Comma. Empty goes by the file's numbers.
	Decimal string
	// Escapes is a csv.Escapes, and ColumnNames are those of CSV files with no header.
	Escapes     string
	ColumnNames []string
	// UsesAll reports whether the model uses each of a file's own columns. With those
	// of its folders, they are all. A line of only separators is then a row.
	UsesAll func(all, own []*table.Field) bool
	// UseOf, if set, is given all columns, and tells what each is read for.
	UseOf func(all []*table.Field) func(*table.Field) table.Use
	// Alias, if set, gives one column another name. All columns are then read.
	Alias Alias
	// AsItComes gives the rows of a text in a pipe without waiting for more. JSON then comes as
	// the Reader's Text, as it always does with JSONAsText.
	AsItComes, JSONAsText bool
	// JSONInColumns is for a reader that cannot do without them. Otherwise each row is its text.
	JSONInColumns bool
	// Memory bounds what is read ahead, in bytes.
	Memory int
	// Learnt, if set, is shared by all readers of the same files.
	Learnt *Learnt
	// Log is told what was skipped.
	Log *slog.Logger
}

// Alias is another name for a column.
type Alias struct{ Column, As string }

// Reader reads one file.
type Reader struct {
	Fields   []*table.Field
	Metadata []table.KeyValue
	// Hint is table.Chunks.Hint.
	Hint string
	// Text, if set, stands in for the Fields and the chunks.
	Text *jsonl.Text

	source files.Source
	// schema is shared by all tables of the file, so that they are bound only once.
	schema *table.Schema
	chunks table.Chunks
	// partitions each have the one value of a column that the file lacks.
	partitions []*table.Array
	bytesRead  int64
	closers    []func()
}

// Open tells the format by the content, and reads the schema.
func Open(source files.Source, options ReadOptions) (*Reader, error) {
	options.Rows = cmp.Or(options.Rows, 4096)
	options.Memory = cmp.Or(options.Memory, 32<<20)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("file", source.Name)
	r := &Reader{source: source}
	if err := r.open(options); err != nil {
		r.Close()
		return nil, r.named(err)
	}
	r.Fields = slices.Clone(r.chunks.Fields)
	r.Metadata = r.chunks.Metadata
	r.Hint = r.chunks.Hint
	for _, p := range source.Partitions {
		if !slices.Contains(table.Names(r.Columns()), p.Name) {
			value := partitionValue(p)
			r.Fields = append(r.Fields, value.Field)
			r.partitions = append(r.partitions, value)
		}
	}
	for i, f := range r.Fields {
		if f.Name == options.Alias.Column && options.Alias.As != "" {
			r.Fields[i] = new(*f)
			r.Fields[i].Name = options.Alias.As
		}
	}
	if r.chunks.Choose != nil && options.UseOf != nil && options.Alias.As == "" {
		chosen := r.chunks.Choose(r.chunks.Fields, options.UseOf(r.Fields))
		r.Fields = append(chosen, r.Fields[len(r.chunks.Fields):]...)
	}
	r.schema = &table.Schema{Fields: r.Fields}
	return r, nil
}

// Columns are the Fields, with the keys of a JSON file in the place of its rows.
func (r *Reader) Columns() []*table.Field {
	if len(r.Fields) > 0 && r.Fields[0].Is(table.Objects) {
		return slices.Concat(r.Fields[0].Values.Children, r.Fields[1:])
	}
	return r.Fields
}

func partitionValue(p files.Partition) *table.Array {
	if p.Typed != nil {
		return p.Typed
	}
	value := &table.Array{}
	value.Reset(cells.Field(p.Name, cells.Spelling{}))
	if p.Null {
		value.AppendNulls(1)
	} else {
		value.AppendBytes([]byte(p.Value))
	}
	return value
}

func (r *Reader) named(err error) error { return fmt.Errorf("%s: %w", r.source.Label(), err) }

func (r *Reader) open(options ReadOptions) error {
	if r.source.Query == nil {
		return r.openFile(options)
	}
	chunks, closeIt, err := r.source.Query(options.Rows)
	if err == nil {
		r.chunks = chunks
		r.closers = append(r.closers, closeIt)
	}
	return err
}

func (r *Reader) openFile(options ReadOptions) error {
	file, err := r.source.Open()
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = file.Close() })
	content, compressed, err := r.decompress(&countingReader{file, &r.bytesRead})
	if err != nil {
		return err
	}
	// A pipe may pause after a line as short as this.
	head, err := content.Peek(len("ARROW1"))
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(head) == 0:
		return errors.New("it is empty")
	case starts("PK\x03\x04"), starts("\xd0\xcf\x11\xe0"):
		return errors.New("it is a spreadsheet or a zip archive; save the sheet as CSV, or unpack it")
	case starts("PARE"):
		return errors.New("it is encrypted Parquet, which is not supported; write it without encryption")
	}
	for _, h := range formats {
		switch {
		case h.magic == "" || !starts(h.magic):
			continue
		case h.read != nil:
			r.chunks, err = h.read(content)
			return err
		}
		seekable, size, err := r.seekable(file, content, compressed)
		if err != nil {
			return err
		}
		r.chunks, err = h.readAt(seekable, size, options.Rows)
		return err
	}
	if named := formatOf(r.source.Name); named.IsBinary() {
		return fmt.Errorf("it does not start as %s files do; it is damaged, or has the wrong ending", named)
	}
	r.chunks, err = r.openText(content, options)
	return err
}

func (r *Reader) decompress(file io.Reader) (content *bufio.Reader, compressed bool, err error) {
	content = bufio.NewReaderSize(file, 64<<10)
	switch head, _ := content.Peek(4); {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		file, err = gzip.NewReader(content)
	case bytes.Equal(head, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err == nil {
			file = decoder
			r.closers = append(r.closers, decoder.Close)
		}
	default:
		return content, false, nil
	}
	return bufio.NewReaderSize(file, 64<<10), true, err
}

// seekable copies what cannot seek to a temporary file.
func (r *Reader) seekable(file files.File, content io.Reader, compressed bool) (io.ReaderAt, int64, error) {
	if !compressed && !r.source.Once {
		return file, r.source.Size, nil
	}
	copied, err := os.CreateTemp("", "volley-input-")
	if err != nil {
		return nil, 0, err
	}
	r.closers = append(r.closers, func() { _ = copied.Close(); _ = os.Remove(copied.Name()) })
	size, err := io.Copy(copied, content)
	return copied, size, err
}

// Next returns the next rows, which are the caller's to keep, or io.EOF.
func (r *Reader) Next() (table.Chunk, error) {
	chunk, err := r.chunks.Next()
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a file that was cut short.
		return chunk, io.EOF
	} else if err != nil {
		return chunk, r.named(errors.New(err.Error()))
	}
	chunk.Columns = slices.Clip(chunk.Columns)
	for _, value := range r.partitions {
		chunk.Columns = append(chunk.Columns, value.Repeated(chunk.Rows))
	}
	return chunk, nil
}

// Table makes a table of the file's schema and these batches.
func (r *Reader) Table(batches ...table.Batch) *table.Table {
	return &table.Table{Schema: r.schema, Metadata: r.Metadata, Batches: batches}
}

// Progress is the share of the file that has been read, or 0 if its size is unknown.
func (r *Reader) Progress() float64 {
	switch {
	case r.source.Size == 0:
		return 0
	case r.chunks.Progress != nil:
		return r.chunks.Progress()
	}
	return min(1, float64(r.bytesRead)/float64(r.source.Size))
}

// Close frees the file.
func (r *Reader) Close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

type countingReader struct {
	io.Reader
	count *int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	*c.count += int64(n)
	return n, err
}

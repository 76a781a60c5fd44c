// Package tables reads and writes the files that hold tables: Parquet, Arrow,
// CSV, TSV and JSON Lines.
package tables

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

	"github.com/volley-inference/volley/internal/arrowipc"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/wire"
)

// maxBatchBytes ends a batch of text early, however few its rows.
const maxBatchBytes = 4 << 20

// arrowLimits are for one batch of an Arrow file, which is read whole.
var arrowLimits = arrowipc.Limits{Rows: 1 << 30, Bytes: 2 << 30}

// ReadOptions say how to read a file. Zero values work.
type ReadOptions struct {
	// Rows is the size of a batch, where the format leaves that open.
	Rows int
	// Encoding is that of text without a byte-order mark. Empty is UTF-8.
	Encoding string
	// Decimal is cells.Point or cells.Comma. Empty goes by the file's numbers.
	Decimal string
	// Log is told what was skipped.
	Log *slog.Logger
}

// Chunk is some rows of a file.
type Chunk struct {
	arrowipc.Batch
	// Lines has the line of each row of a text file.
	Lines []int
}

// decoder is a file of one format.
type decoder struct {
	fields   []*arrowipc.Field
	metadata []arrowipc.KeyValue
	next     func() (Chunk, error)
	// progress is nil where the bytes read tell it.
	progress func() float64
}

// Reader reads one file.
type Reader struct {
	Fields   []*arrowipc.Field
	Metadata []arrowipc.KeyValue

	source     files.Source
	decoder    decoder
	partitions []files.Partition
	bytesRead  int64
	closers    []func()
}

// Open tells the format by the content, and reads the schema.
func Open(source files.Source, options ReadOptions) (*Reader, error) {
	options.Rows = cmp.Or(options.Rows, 4096)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("file", source.Name)
	r := &Reader{source: source}
	if err := r.open(options); err != nil {
		r.Close()
		return nil, r.named(err)
	}
	r.Fields, r.Metadata = slices.Clone(r.decoder.fields), r.decoder.metadata
	for _, p := range source.Partitions {
		if !slices.ContainsFunc(r.Fields, func(f *arrowipc.Field) bool { return f.Name == p.Name }) {
			r.Fields, r.partitions = append(r.Fields, cellsField(p.Name, "")), append(r.partitions, p)
		}
	}
	return r, nil
}

func (r *Reader) named(err error) error { return fmt.Errorf("%s: %w", r.source.Label(), err) }

func (r *Reader) open(options ReadOptions) error {
	file, err := r.source.Open()
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = file.Close() })
	content, compressed, err := r.decompress(&countingReader{file, &r.bytesRead})
	if err != nil {
		return err
	}
	head, err := content.Peek(8)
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
	case starts("\xff\xff\xff\xff"):
		r.decoder, err = arrowDecoder(arrowipc.NewStreamReader(content, arrowLimits))
	case starts("PAR1"), starts("ARROW1"):
		err = r.openSeekable(file, content, compressed, starts("PAR1"), options)
	case formatOf(r.source.Name).isBinary():
		return fmt.Errorf("it does not start as %s files do; it is damaged, or has the wrong ending", formatOf(r.source.Name))
	default:
		r.decoder, err = r.openText(content, options)
	}
	return err
}

func (r *Reader) decompress(file io.Reader) (content *bufio.Reader, compressed bool, err error) {
	content = bufio.NewReaderSize(file, 64<<10)
	switch head, _ := content.Peek(4); {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		file, err = gzip.NewReader(content)
	case bytes.Equal(head, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err == nil {
			file, r.closers = decoder, append(r.closers, decoder.Close)
		}
	default:
		return content, false, nil
	}
	return bufio.NewReaderSize(file, 64<<10), true, err
}

// openSeekable copies what cannot seek to a temporary file, as these formats
// are read from their end.
func (r *Reader) openSeekable(file files.File, content io.Reader, compressed, isParquet bool, options ReadOptions) (err error) {
	size := r.source.Size
	if compressed || r.source.Once {
		copied, err := os.CreateTemp("", "volley-input-")
		if err != nil {
			return err
		}
		r.closers = append(r.closers, func() { _ = copied.Close(); _ = os.Remove(copied.Name()) })
		if size, err = io.Copy(copied, content); err != nil {
			return err
		}
		file = copied
	}
	if isParquet {
		r.decoder, err = parquetDecoder(file, size, options.Rows)
		return err
	}
	reader, err := arrowipc.NewFileReader(file, int(size), arrowLimits)
	r.decoder, err = arrowDecoder(reader, err)
	r.decoder.progress = func() float64 { return float64(reader.Position()) / float64(size) }
	return err
}

func arrowDecoder(reader *arrowipc.FileReader, err error) (decoder, error) {
	if err != nil {
		return decoder{}, err
	}
	return decoder{fields: reader.Schema.Fields, metadata: reader.Metadata, next: func() (Chunk, error) {
		batch, err := reader.Next()
		return Chunk{Batch: batch}, err
	}}, nil
}

// Next returns the next rows, which are valid until the call after, or io.EOF.
func (r *Reader) Next() (Chunk, error) {
	chunk, err := r.decoder.next()
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a file that was cut short.
		return chunk, io.EOF
	} else if err != nil {
		return chunk, r.named(errors.New(err.Error()))
	}
	chunk.Columns = slices.Clip(chunk.Columns)
	for _, p := range r.partitions {
		var column arrowipc.Array
		if column.Reset(r.Fields[len(chunk.Columns)]); p.Null {
			column.AppendNulls(chunk.Rows)
		}
		for value := []byte(p.Value); column.Len < chunk.Rows; {
			column.AppendBytes(value)
		}
		chunk.Columns = append(chunk.Columns, column)
	}
	return chunk, nil
}

// Stream makes a stream of the file's schema and these batches.
func (r *Reader) Stream(batches ...arrowipc.Batch) *arrowipc.Stream {
	return &arrowipc.Stream{Schema: &arrowipc.Schema{Fields: r.Fields}, Metadata: r.Metadata, Batches: batches}
}

// Progress is the share of the file that has been read, or 0 if its size is unknown.
func (r *Reader) Progress() float64 {
	switch {
	case r.source.Size == 0:
		return 0
	case r.decoder.progress != nil:
		return r.decoder.progress()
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

// cellsField is a column of text whose type is for the model to say.
func cellsField(name, decimal string) *arrowipc.Field {
	f := arrowipc.NewField(name, arrowipc.Utf8)
	if f.Metadata = []arrowipc.KeyValue{{Key: wire.CellsKey, Value: wire.CellsValue}}; decimal != "" {
		f.Metadata = append(f.Metadata, arrowipc.KeyValue{Key: wire.DecimalKey, Value: decimal})
	}
	return f
}

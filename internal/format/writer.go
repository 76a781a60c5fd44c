package format

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/volley-inference/volley/internal/format/csv"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/parquet"
	"github.com/volley-inference/volley/internal/table"
)

// WriteOptions say how to write a file.
type WriteOptions struct {
	Kind
	// RawFormulas leaves text as it is, even if a spreadsheet would run it.
	RawFormulas bool
	// Terminal escapes control characters.
	Terminal bool
	// Resume, if set, is the checkpoint at which the output now ends.
	Resume json.RawMessage
}

// encoder writes one format.
type encoder interface {
	Write(table.Batch) error
	// Checkpoint writes all that it holds, and returns what a resumed encoder needs.
	Checkpoint() (any, error)
	Close() error
}

// Writer writes one file.
type Writer struct {
	// Fields are those that batches must have: the ones given, in the layouts
	// that the format can hold.
	Fields []*table.Field
	// Escaped counts the cells that were kept from running as formulas.
	Escaped int64

	encoder encoder
	out     *compressor
}

// NewWriter starts a file, or goes on with one.
func NewWriter(out io.Writer, fields []*table.Field, metadata []table.KeyValue, options WriteOptions) (*Writer, error) {
	w := &Writer{Fields: slices.Clone(fields), out: &compressor{out: out, compression: options.Compression}}
	for i, f := range fields {
		switch options.Format {
		case ArrowFile, ArrowStream:
		case Parquet:
			w.Fields[i] = parquet.Layout(f)
		default:
			w.Fields[i] = table.Plain(f, false)
		}
	}
	var err error
	switch options.Format {
	case Parquet:
		w.encoder, err = parquet.NewEncoder(w.out, fields, metadata, options.Resume)
	case ArrowFile:
		w.encoder, err = newArrowFileEncoder(w.out, fields, metadata, options.Resume)
	case ArrowStream:
		w.encoder, err = newAppender(w.out, ipc.AppendSchema(nil, fields, metadata), options, appendArrowBatch,
			new(ipc.Writer).AppendEnd(nil))
	case JSONLines:
		w.encoder, err = newAppender(w.out, nil, options, jsonl.AppendBatch, nil)
	case CSV, TSV:
		lines := csv.NewEncoder(csv.WriteOptions{
			Tabs:        options.Format == TSV,
			RawFormulas: options.RawFormulas,
			Terminal:    options.Terminal,
		}, &w.Escaped)
		w.encoder, err = newAppender(w.out, lines.Header(fields), options, lines.AppendBatch, nil)
	}
	return w, err
}

// Write adds a batch of the Writer's Fields.
func (w *Writer) Write(batch table.Batch) error { return w.encoder.Write(batch) }

// Checkpoint ends a row group or a compressed frame. What has been written to
// the output can then be continued with the value that it returns.
func (w *Writer) Checkpoint() (json.RawMessage, error) {
	state, err := w.encoder.Checkpoint()
	if err == nil {
		err = w.out.endFrame()
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(state)
}

// Close ends the file. It does not close the output.
func (w *Writer) Close() error {
	if err := w.encoder.Close(); err != nil {
		return err
	}
	return w.out.endFrame()
}

// compressor writes frames, which readers take as one stream.
type compressor struct {
	out         io.Writer
	compression string
	frame       io.WriteCloser
}

func (c *compressor) Write(p []byte) (n int, err error) {
	switch {
	case c.compression == "":
		return c.out.Write(p)
	case c.frame != nil:
	case c.compression == ".gz":
		c.frame = gzip.NewWriter(c.out)
	default:
		c.frame, err = zstd.NewWriter(c.out, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		if err != nil {
			return 0, err
		}
	}
	return c.frame.Write(p)
}

func (c *compressor) endFrame() error {
	frame := c.frame
	c.frame = nil
	if frame == nil {
		return nil
	}
	return frame.Close()
}

// appender writes a format in which each batch stands alone.
type appender struct {
	out         io.Writer
	appendBatch func([]byte, table.Batch) []byte
	buffer, end []byte
}

func newAppender(
	out io.Writer, start []byte, options WriteOptions, appendBatch func([]byte, table.Batch) []byte, end []byte,
) (a *appender, err error) {
	if options.Resume == nil {
		_, err = out.Write(start)
	}
	return &appender{out: out, appendBatch: appendBatch, end: end}, err
}

func (a *appender) Write(batch table.Batch) error {
	a.buffer = a.appendBatch(a.buffer[:0], batch)
	_, err := a.out.Write(a.buffer)
	return err
}

func (a *appender) Checkpoint() (any, error) { return struct{}{}, nil }

func (a *appender) Close() (err error) {
	if len(a.end) > 0 {
		_, err = a.out.Write(a.end)
	}
	return err
}

func appendArrowBatch(dst []byte, batch table.Batch) []byte {
	return new(ipc.Writer).AppendBatch(dst, batch)
}

type arrowFileEncoder struct{ *ipc.FileWriter }

func newArrowFileEncoder(
	out io.Writer, fields []*table.Field, metadata []table.KeyValue, resume json.RawMessage,
) (arrowFileEncoder, error) {
	e := arrowFileEncoder{ipc.NewFileWriter(out, fields, metadata)}
	if resume == nil {
		return e, nil
	}
	var checkpoint ipc.Checkpoint
	if err := json.Unmarshal(resume, &checkpoint); err != nil {
		return e, err
	}
	return e, e.Resume(checkpoint)
}

func (e arrowFileEncoder) Checkpoint() (any, error) { return e.FileWriter.Checkpoint() }

package format

import (
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/volley-inference/volley/internal/format/ipc"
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

// Section is some rows that have been encoded. A call adds them to the file.
type Section = func() error

// encoder writes one format.
type encoder interface {
	Encode([]table.Batch) (Section, error)
	// Checkpoint returns what a resumed encoder needs.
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
	// SectionBytes is the size below which a section costs room in the file.
	SectionBytes int

	encoder encoder
}

// NewWriter starts a file, or goes on with one.
func NewWriter(out io.Writer, fields []*table.Field, metadata []table.KeyValue, options WriteOptions) (*Writer, error) {
	w := &Writer{Fields: slices.Clone(fields)}
	frames := compressor{out: out, compression: options.Compression}
	if options.Compression != "" {
		w.SectionBytes = frameBytes
	}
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
		w.SectionBytes = math.MaxInt
		w.encoder, err = parquet.NewEncoder(frames, fields, metadata, options.Resume)
	case ArrowFile:
		w.encoder, err = newArrowFileEncoder(frames, fields, metadata, options.Resume)
	default:
		a := &appender{out: frames, escaped: &w.Escaped}
		w.encoder = a
		err = a.start(fields, metadata, options)
	}
	return w, err
}

// Encode takes batches of the Writer's Fields, and makes one row group or one compressed frame of them.
// Several goroutines may call it at once. The batches must stay as they are until the section is added.
func (w *Writer) Encode(batches ...table.Batch) (Section, error) { return w.encoder.Encode(batches) }

// Write encodes a section and adds it.
func (w *Writer) Write(batches ...table.Batch) error {
	add, err := w.Encode(batches...)
	if err != nil {
		return err
	}
	return add()
}

// Checkpoint returns a value with which the sections added so far can be continued.
func (w *Writer) Checkpoint() (json.RawMessage, error) {
	state, err := w.encoder.Checkpoint()
	if err != nil {
		return nil, err
	}
	return json.Marshal(state)
}

// Close ends the file. It does not close the output.
func (w *Writer) Close() error { return w.encoder.Close() }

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

// Encode leaves all to the section, as a batch takes its dictionaries from those before it.
func (e arrowFileEncoder) Encode(batches []table.Batch) (Section, error) {
	return func() error {
		for _, batch := range batches {
			if err := e.Write(batch); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (e arrowFileEncoder) Checkpoint() (any, error) { return e.FileWriter.Checkpoint() }

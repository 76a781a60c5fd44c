package format

import (
	"encoding/json"
	"io"
	"math"
	"slices"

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
	var err error
	w.encoder, err = handlerOf(string(options.Format)).write(w, frames, metadata, options)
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

// useLayout changes the Fields to those that the format can hold, and returns them as they were.
func (w *Writer) useLayout(layout func(*table.Field) *table.Field) []*table.Field {
	given := slices.Clone(w.Fields)
	for i, f := range given {
		w.Fields[i] = layout(f)
	}
	return given
}

func writeParquet(w *Writer, out compressor, metadata []table.KeyValue, options WriteOptions) (encoder, error) {
	w.SectionBytes = math.MaxInt
	return parquet.NewEncoder(out, w.useLayout(parquet.Layout), metadata, options.Resume)
}

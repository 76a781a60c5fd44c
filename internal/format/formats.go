package format

import (
	"io"

	"github.com/volley-inference/volley/internal/format/parquet"
	"github.com/volley-inference/volley/internal/table"
)

// Format is a way to write a table.
type Format string

// The formats that other code names.
const (
	Parquet     Format = "parquet"
	ArrowFile   Format = "arrow"
	ArrowStream Format = "arrows"
	CSV         Format = "csv"
	TSV         Format = "tsv"
	JSONLines   Format = "jsonl"
)

// handler is all that is particular to a format.
type handler struct {
	name Format
	// endings are those besides its name.
	endings []string
	// magic is how its files start. Text has none, and is read by openText.
	magic string
	// read is for a file that is read from its start, and readAt for one that is read from its end.
	read   func(content io.Reader) (table.Chunks, error)
	readAt func(file io.ReaderAt, size int64, rows int) (table.Chunks, error)
	write  func(w *Writer, out compressor, metadata []table.KeyValue, options WriteOptions) (encoder, error)
}

var formats = []handler{
	{name: Parquet, endings: []string{"pq"}, magic: "PAR1", readAt: parquet.Read, write: writeParquet},
	{name: ArrowFile, endings: []string{"feather", "ipc"}, magic: "ARROW1", readAt: readArrow, write: writeArrow},
	{name: ArrowStream, magic: "\xff\xff\xff\xff", read: readArrowStream, write: writeArrowStream},
	{name: CSV, write: writeCSV},
	{name: TSV, endings: []string{"tab"}, write: writeCSV},
	{name: JSONLines, endings: []string{"ndjson"}, write: writeJSONLines},
}

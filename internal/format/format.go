package format

import (
	"fmt"
	"path"
	"strings"
)

// Format is a way to write a table.
type Format string

// The formats.
const (
	Parquet     Format = "parquet"
	ArrowFile   Format = "arrow"
	ArrowStream Format = "arrows"
	CSV         Format = "csv"
	TSV         Format = "tsv"
	JSONLines   Format = "jsonl"
)

var endings = map[string]Format{
	".parquet": Parquet,
	".pq":      Parquet,
	".arrow":   ArrowFile,
	".feather": ArrowFile,
	".ipc":     ArrowFile,
	".arrows":  ArrowStream,
	".csv":     CSV,
	".tsv":     TSV,
	".tab":     TSV,
	".jsonl":   JSONLines,
	".ndjson":  JSONLines,
}

// IsBinary reports whether a file of the format stores the type of each column.
func (f Format) IsBinary() bool { return f == Parquet || f == ArrowFile || f == ArrowStream }

func splitEnding(name string) (ending, compression string) {
	name = strings.ToLower(name)
	ending = path.Ext(name)
	if ending == ".gz" || ending == ".zst" {
		return path.Ext(strings.TrimSuffix(name, ending)), ending
	}
	return ending, ""
}

func formatOf(name string) Format {
	ending, _ := splitEnding(name)
	return endings[ending]
}

// IsTable reports whether a name in a folder is that of a table. Spark ends its
// JSON Lines in .json.
func IsTable(name string) bool {
	ending, _ := splitEnding(name)
	return endings[ending] != "" || ending == ".json"
}

// Kind is a format and its compression.
type Kind struct {
	Format      Format
	Compression string
}

// KindOf reads the ending of a name, such as "scores.csv.gz".
func KindOf(name string) (Kind, error) {
	ending, compression := splitEnding(name)
	kind := Kind{endings[ending], compression}
	switch {
	case kind.Format == "":
		return kind, fmt.Errorf("%q names no format; use parquet, arrow, arrows, csv, tsv or jsonl",
			strings.TrimPrefix(name, "."))
	case compression != "" && (kind.Format == Parquet || kind.Format == ArrowFile):
		return kind, fmt.Errorf("%s cannot be read inside %s; leave that ending out", kind.Format, compression)
	}
	return kind, nil
}

// IsText reports whether the bytes can be shown on a terminal.
func (k Kind) IsText() bool { return !k.Format.IsBinary() && k.Compression == "" }

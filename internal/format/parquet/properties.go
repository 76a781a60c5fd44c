package parquet

import (
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"

	"github.com/volley-inference/volley/internal/table"
)

// distinctTexts in a row, with none repeated, show that a column holds keys and not categories.
const distinctTexts = 1024

// propertiesFor gives texts a dictionary, unless it would only cost time.
func (e *Encoder) propertiesFor(group []table.Batch) *parquet.WriterProperties {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithDictionaryDefault(false),
		parquet.WithDataPageSize(pageBytes),
		parquet.WithCreatedBy("volley"),
	}
	for i, f := range e.physical.Fields {
		hasDictionary := f.Kind == table.Dictionary || f.IsText() && !startsDistinct(group, i)
		options = append(options, parquet.WithDictionaryFor(f.Name, hasDictionary))
	}
	return parquet.NewWriterProperties(options...)
}

func startsDistinct(group []table.Batch, column int) bool {
	seen := map[string]bool{}
	for _, batch := range group {
		for row := range batch.Rows {
			text := batch.Columns[column].Bytes(row)
			if seen[string(text)] {
				return false
			}
			seen[string(text)] = true
			if len(seen) == distinctTexts {
				return true
			}
		}
	}
	return false
}

// pageBytes keeps the library's copies of a page within the processor's cache.
const pageBytes = 128 << 10

package job

import (
	"fmt"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/table"
)

const sampleRows, maxSampleBytes = 256, 8 << 20

// Sample returns the first rows of a file and the file's hint for [WithHint].
func Sample(source files.Source, options format.ReadOptions) (sample *table.Table, hint string, err error) {
	options.Rows = sampleRows
	reader, err := format.Open(source, options)
	if err != nil {
		return nil, "", err
	}
	defer reader.Close()
	return sampleOf(reader), reader.Hint, nil
}

// sampleOf leaves it to the job's own reading to report an error.
func sampleOf(reader *format.Reader) *table.Table {
	sample := reader.Table()
	if chunk, err := reader.Next(); err == nil {
		first := []table.Range{{To: min(chunk.Rows, sampleRows)}}
		if rows, err := reader.Table(chunk.Batch).Take(first, maxSampleBytes); err == nil {
			sample = rows
		}
	}
	return sample
}

// WithHint adds what may be the cause to an error about a file's columns.
func WithHint(err error, hint string) error {
	if err == nil || hint == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, hint)
}

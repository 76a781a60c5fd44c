package format

import (
	"bytes"
	"errors"
	"io"

	"github.com/volley-inference/volley/internal/format/csv"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
)

// sampleBytes is how much of a text is looked at to learn how it is written.
const sampleBytes = 1 << 20

// pipeSampleBytes is where the types of a text that can be read only once are learnt.
const pipeSampleBytes = 16 << 20

func (r *Reader) openText(content io.Reader, options ReadOptions) (table.Chunks, error) {
	text, err := textfile.Decode(content, options.Encoding)
	if err != nil {
		return table.Chunks{}, err
	}
	sample, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return table.Chunks{}, err
	}
	text = io.MultiReader(bytes.NewReader(sample), text)
	start := bytes.TrimSpace(sample)
	format := formatOf(r.source.Name)
	switch {
	case len(start) == 0:
		return table.Chunks{}, errors.New("it is empty")
	case bytes.IndexByte(sample[:min(len(sample), 64)], 0) >= 0:
		return table.Chunks{}, errors.New(
			"it is not Parquet, Arrow or UTF-8 text; if it is UTF-16, give --encoding utf-16le")
	case format != CSV && format != TSV && start[0] == '[':
		return table.Chunks{}, errors.New(
			"it is one JSON array; write an object on each line, as pandas does with orient='records', lines=True")
	case format == JSONLines || format == "" && start[0] == '{':
		return r.openJSONLines(text, options)
	}
	return csv.Read(text, sample, csv.ReadOptions{
		Rows:    options.Rows,
		Tabs:    format == TSV,
		Decimal: options.Decimal,
		Log:     options.Log,
	})
}

// openJSONLines reads a file twice, since any line may widen a column's type.
func (r *Reader) openJSONLines(text io.Reader, options ReadOptions) (table.Chunks, error) {
	if r.source.Once {
		return openPipedJSONLines(text, options)
	}
	file, err := r.source.Open()
	if err != nil {
		return table.Chunks{}, err
	}
	defer func() { _ = file.Close() }()
	content, _, err := r.decompress(file)
	if err != nil {
		return table.Chunks{}, err
	}
	whole, err := textfile.Decode(content, options.Encoding)
	if err != nil {
		return table.Chunks{}, err
	}
	return jsonl.Read(text, whole, options.Rows)
}

func openPipedJSONLines(text io.Reader, options ReadOptions) (table.Chunks, error) {
	sample, err := io.ReadAll(io.LimitReader(text, pipeSampleBytes))
	if err != nil {
		return table.Chunks{}, err
	}
	text = io.MultiReader(bytes.NewReader(sample), text)
	if len(sample) == pipeSampleBytes {
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	return jsonl.Read(text, bytes.NewReader(sample), options.Rows)
}

package job

import (
	"fmt"
	"log/slog"
	"maps"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

// maxPrechecked keeps a job of very many files from being slow to start.
const maxPrechecked = 100

// precheck finds a file that would fail all its rows before any is scored. It
// returns the columns that feed the model, each with its categories.
func precheck(config Config) (featureColumns, error) {
	for _, source := range config.Sources {
		if files.Same(source.Name, config.Output) {
			return nil, fmt.Errorf("--output %s is also an input; write the scores to another place", source.Label())
		}
	}
	if config.Pipeline.Model == nil {
		return nil, nil
	}
	codec, err := arrowcodec.New(config.Pipeline.Model.Spec(), config.Pipeline.Columns, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	features := featureColumns{}
	config.Read.Log = nil
	for _, source := range config.Sources[:min(len(config.Sources), maxPrechecked)] {
		if source.Once {
			continue
		}
		sample, err := Sample(source, config.Read)
		if err != nil {
			return nil, err
		}
		explanation, err := codec.Explain(sample)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source.Label(), err)
		}
		maps.Copy(features, explanation.Features)
	}
	return features, nil
}

// Sample returns the first rows of a file as a message.
func Sample(source files.Source, options format.ReadOptions) ([]byte, error) {
	options.Rows = 256
	reader, err := format.Open(source, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	sample := reader.Table()
	if chunk, err := reader.Next(); err == nil {
		first := []table.Range{{To: min(chunk.Rows, options.Rows)}}
		if rows, err := reader.Table(chunk.Batch).Take(first, 8<<20); err == nil {
			sample = rows
		}
	}
	return ipc.AppendStream(nil, sample), nil
}

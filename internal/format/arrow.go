package format

import (
	"encoding/json"
	"io"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

func readArrowStream(content io.Reader) (table.Chunks, error) {
	reader, err := ipc.NewStreamReader(content, ipc.FileLimits)
	if err != nil {
		return table.Chunks{}, err
	}
	return arrowChunks(reader), nil
}

func readArrow(file io.ReaderAt, size int64, _ int) (table.Chunks, error) {
	reader, err := ipc.NewFileReader(file, int(size), ipc.FileLimits)
	if err != nil {
		return table.Chunks{}, err
	}
	chunks := arrowChunks(reader)
	chunks.Progress = func() float64 { return float64(reader.Position()) / float64(size) }
	return chunks, nil
}

func arrowChunks(reader *ipc.FileReader) table.Chunks {
	return table.Chunks{Fields: reader.Schema.Fields, Metadata: reader.Metadata, Next: func() (table.Chunk, error) {
		batch, err := reader.Next()
		return table.Chunk{Batch: batch}, err
	}}
}

func writeArrowStream(w *Writer, out compressor, metadata []table.KeyValue, options WriteOptions) (encoder, error) {
	a := &appender{out: out, escaped: &w.Escaped, end: new(ipc.Writer).AppendEnd(nil)}
	a.appendBatch = func(dst []byte, batch table.Batch, _ *int64) []byte {
		return new(ipc.Writer).AppendBatch(dst, batch)
	}
	return a, a.start(ipc.AppendSchema(nil, w.Fields, metadata), options)
}

type arrowFileEncoder struct{ *ipc.FileWriter }

func writeArrow(w *Writer, out compressor, metadata []table.KeyValue, options WriteOptions) (encoder, error) {
	e := arrowFileEncoder{ipc.NewFileWriter(out, w.Fields, metadata)}
	if options.Resume == nil {
		return e, nil
	}
	var checkpoint ipc.Checkpoint
	if err := json.Unmarshal(options.Resume, &checkpoint); err != nil {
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

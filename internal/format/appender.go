package format

import (
	"github.com/volley-inference/volley/internal/format/csv"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
)

// appender writes a format in which each batch stands alone.
type appender struct {
	out     compressor
	escaped *int64
	// appendBatch counts the cells that it escapes.
	appendBatch func(dst []byte, batch table.Batch, escaped *int64) []byte
	end         []byte
}

func asText(f *table.Field) *table.Field { return table.Plain(f, false) }

func writeJSONLines(w *Writer, out compressor, _ []table.KeyValue, options WriteOptions) (encoder, error) {
	w.useLayout(asText)
	a := &appender{out: out, escaped: &w.Escaped}
	a.appendBatch = func(dst []byte, batch table.Batch, _ *int64) []byte { return jsonl.AppendBatch(dst, batch) }
	return a, a.start(nil, options)
}

func writeCSV(w *Writer, out compressor, _ []table.KeyValue, options WriteOptions) (encoder, error) {
	style := csv.WriteOptions{Tabs: options.Format == TSV, RawFormulas: options.RawFormulas, Terminal: options.Terminal}
	a := &appender{out: out, escaped: &w.Escaped}
	a.appendBatch = func(dst []byte, batch table.Batch, escaped *int64) []byte {
		return csv.NewEncoder(style, escaped).AppendBatch(dst, batch)
	}
	return a, a.start(csv.NewEncoder(style, a.escaped).Header(w.useLayout(asText)), options)
}

// start writes what comes before the first row.
func (a *appender) start(start []byte, options WriteOptions) error {
	if options.Resume != nil {
		return nil
	}
	_, err := a.out.Write(start)
	return err
}

func (a *appender) Encode(batches []table.Batch) (Section, error) {
	// Text takes about twice the room of its values.
	data := make([]byte, 0, 2*table.New(nil, nil, batches...).Size())
	var escaped int64
	for _, batch := range batches {
		data = a.appendBatch(data, batch, &escaped)
	}
	frame, err := a.out.frame(data)
	return func() error {
		*a.escaped += escaped
		_, err := a.out.out.Write(frame)
		return err
	}, err
}

func (a *appender) Checkpoint() (any, error) { return struct{}{}, nil }

func (a *appender) Close() (err error) {
	if len(a.end) > 0 {
		_, err = a.out.Write(a.end)
	}
	return err
}

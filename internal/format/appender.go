package format

import (
	"github.com/volley-inference/volley/internal/format/csv"
	"github.com/volley-inference/volley/internal/format/ipc"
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

// start chooses the format, and writes what comes before the first row.
func (a *appender) start(fields []*table.Field, metadata []table.KeyValue, options WriteOptions) error {
	var start []byte
	switch options.Format {
	case ArrowStream:
		start = ipc.AppendSchema(nil, fields, metadata)
		a.end = new(ipc.Writer).AppendEnd(nil)
		a.appendBatch = func(dst []byte, batch table.Batch, _ *int64) []byte {
			return new(ipc.Writer).AppendBatch(dst, batch)
		}
	case JSONLines:
		a.appendBatch = func(dst []byte, batch table.Batch, _ *int64) []byte { return jsonl.AppendBatch(dst, batch) }
	default:
		style := csv.WriteOptions{
			Tabs:        options.Format == TSV,
			RawFormulas: options.RawFormulas,
			Terminal:    options.Terminal,
		}
		start = csv.NewEncoder(style, a.escaped).Header(fields)
		a.appendBatch = func(dst []byte, batch table.Batch, escaped *int64) []byte {
			return csv.NewEncoder(style, escaped).AppendBatch(dst, batch)
		}
	}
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

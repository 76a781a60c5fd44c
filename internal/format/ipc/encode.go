package ipc

import (
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

// These bound the schemas whose encoding one encoder keeps, besides the latest.
const maxRemembered, maxRememberedBytes = 16, 64 << 10

// encoder remembers how streams start, which for a small one is most of the work.
type encoder struct {
	writer Writer
	starts map[*table.Schema]streamStart
	bytes  int
}

type streamStart struct {
	metadata []table.KeyValue
	data     []byte
}

var encoders = sync.Pool{New: func() any { return &encoder{starts: map[*table.Schema]streamStart{}} }}

// Encode writes a table as a stream. It is faster than [AppendStream] for many
// tables that share a schema.
func Encode(t *table.Table) []byte {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	data := slices.Clip(e.startOf(t))
	for _, batch := range t.Batches {
		data = e.writer.AppendBatch(data, batch)
	}
	return e.writer.AppendEnd(data)
}

func (e *encoder) startOf(t *table.Table) []byte {
	start, known := e.starts[t.Schema]
	if known && slices.Equal(start.metadata, t.Metadata) {
		return start.data
	}
	e.bytes -= len(start.data)
	if len(e.starts) >= maxRemembered || e.bytes > maxRememberedBytes {
		clear(e.starts)
		e.bytes = 0
	}
	start = streamStart{t.Metadata, AppendSchema(nil, t.Schema.Fields, t.Metadata)}
	e.starts[t.Schema] = start
	e.bytes += len(start.data)
	return start.data
}

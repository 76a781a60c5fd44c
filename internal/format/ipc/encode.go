package ipc

import (
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

// maxRemembered bounds the schemas whose encoding one encoder keeps.
const maxRemembered = 16

// encoder remembers how streams start, which for a small one is most of the work.
type encoder struct {
	writer Writer
	starts map[*table.Schema]streamStart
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
	if len(e.starts) >= maxRemembered {
		clear(e.starts)
	}
	start = streamStart{t.Metadata, AppendSchema(nil, t.Schema.Fields, t.Metadata)}
	e.starts[t.Schema] = start
	return start.data
}

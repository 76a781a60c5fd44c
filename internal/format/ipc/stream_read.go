package ipc

import (
	"bytes"
	"slices"
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

const (
	marker     = 0xFFFFFFFF
	prefixSize = 8
	fileMagic  = "ARROW1"

	messageVersion, messageKind, messageHeader, messageBodySize = 0, 1, 2, 3

	kindSchema, kindDictionary, kindBatch = 1, 2, 3

	version4, version5 = 3, 4
)

const streamAdvice = "write it with pyarrow.ipc.new_stream or polars' write_ipc_stream"

// message is one framed part of a stream.
type message struct {
	kind     int
	header   flatTable
	bodySize int
}

// headerSize reads the prefix of a message. Zero marks the end of the stream.
func headerSize(prefix []byte) int {
	if le.Uint32(prefix) != marker {
		table.Fail("it is not an Arrow IPC stream, or is damaged; %s", streamAdvice)
	}
	return int(le.Uint32(prefix[4:]))
}

func readMessage(flatbuffer []byte) message {
	root := rootTable(flatbuffer)
	if version := root.int(messageVersion, 2, 0); version != version4 && version != version5 {
		table.Fail("it has Arrow metadata version %d; write it with Arrow 1.0 or later", version+1)
	}
	m := message{root.int(messageKind, 1, 0), root.child(messageHeader), root.int(messageBodySize, 8, 0)}
	if !m.header.present() {
		table.Fail("a header is damaged: it is empty")
	}
	return m
}

func (m message) wantKind(kind int) {
	if m.kind != kind {
		table.Fail("its parts are out of order: a stream is a schema, then batches, then an end")
	}
}

// Parser reads IPC streams that are whole in memory. It is safe for concurrent use.
type Parser struct {
	Limits Limits

	schemas schemaCache
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Parse reads a stream without copying it. Equal fields usually give the same schema.
func (p *Parser) Parse(payload []byte) (*table.Table, error) {
	t := &table.Table{}
	if _, err := p.ParseInto(t, payload); err != nil {
		return nil, err
	}
	return t, nil
}

// ParseInto is Parse for a table that is empty, or was filled by ParseInto before.
// It reuses the table's slices; a copy of an Array stays valid. It returns the
// bytes that the table takes besides the payload.
func (p *Parser) ParseInto(t *table.Table, payload []byte) (extraBytes int, err error) {
	defer table.Catch(&err)
	if bytes.HasPrefix(payload, []byte(fileMagic)) {
		table.Fail("it is an Arrow file, not an Arrow stream; %s", streamAdvice)
	}
	m, _, rest, ok := nextMessage(payload)
	if !ok {
		table.Fail("it is empty; an Arrow stream starts with a schema")
	}
	m.wantKind(kindSchema)
	schema, schemaBytes := p.schemas.get(m.header.tables(schemaFields), p.Limits.Bytes/2)
	t.Schema = schema
	t.Metadata = readSchemaMetadata(m.header)
	t.Batches = reusable(t.Batches)

	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.schema = t.Schema
	d.budget = table.Budget{Limit: p.Limits.Bytes}
	d.decompressor.produced = 0
	clear(d.dictionaries)
	d.readBatches(t, rest, p.Limits.Rows)
	d.joinAllDeltas()
	return d.decompressor.produced + schemaBytes + arrayCost*len(schema.Fields)*len(t.Batches), nil
}

// ParseOwn reads a stream that Volley wrote, or has read under limits before.
func ParseOwn(payload []byte) (*table.Table, error) {
	return (&Parser{Limits: Limits{Rows: table.MaxLength, Bytes: table.MaxBytes}}).Parse(payload)
}

// reusable keeps only the first batch's memory, the one that is always
// overwritten, so that no old payload is kept alive.
func reusable(batches []table.Batch) []table.Batch {
	if len(batches) > 1 {
		return slices.Clone(batches[:1])[:0]
	}
	return batches[:0]
}

func (d *decoder) readBatches(t *table.Table, rest []byte, maxRows int) {
	rowsLeft := maxRows
	for {
		m, body, after, ok := nextMessage(rest)
		if !ok {
			if len(bytes.TrimLeft(after, "\x00")) > 0 {
				table.Fail("more data follows the end of the stream; send one stream in each message")
			}
			return
		}
		rest = after
		if m.kind == kindDictionary {
			d.readDictionary(m.header, body)
			continue
		}
		m.wantKind(kindBatch)
		rows := m.header.int(batchRows, 8, 0)
		if rows > rowsLeft {
			table.Fail("%w: it has more than %d rows; send fewer in each message", table.ErrTooLarge, maxRows)
		}
		rowsLeft -= rows

		n := len(t.Batches)
		t.Batches = slices.Grow(t.Batches, 1)[:n+1]
		batch := &t.Batches[n]
		*batch = d.readBatch(m.header, body, t.Schema.Fields, batch.Columns)
	}
}

// nextMessage reports false at the end marker, which writers may leave out.
func nextMessage(data []byte) (m message, body, rest []byte, ok bool) {
	if len(data) == 0 {
		return m, nil, nil, false
	}
	prefix, data := cut(data, prefixSize)
	size := headerSize(prefix)
	if size == 0 {
		return m, nil, data, false
	}
	flatbuffer, data := cut(data, size)
	m = readMessage(flatbuffer)
	body, rest = cut(data, m.bodySize)
	return m, body, rest, true
}

func cut(data []byte, size int) (head, rest []byte) {
	if size < 0 || size > len(data) {
		failCutShort()
	}
	return data[:size:size], data[size:]
}

func failCutShort() { table.Fail("it is cut short, or a length in it is damaged") }

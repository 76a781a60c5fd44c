package arrowipc

import (
	"bytes"
	"slices"
)

const (
	marker     = 0xFFFFFFFF
	prefixSize = 8
	fileMagic  = "ARROW1"

	messageVersion, messageKind, messageHeader, messageBodySize = 0, 1, 2, 3

	kindSchema, kindDictionary, kindBatch = 1, 2, 3

	version4, version5 = 3, 4
)

// message is one framed part of a stream.
type message struct {
	kind     int
	header   table
	bodySize int
}

// headerSize reads the prefix of a message. Zero marks the end of the stream.
func headerSize(prefix []byte) int {
	if le.Uint32(prefix) != marker {
		fail("it is not an Arrow IPC stream, or is damaged; write it with pyarrow.ipc.new_stream or polars' write_ipc_stream")
	}
	return int(le.Uint32(prefix[4:]))
}

func readMessage(flatbuffer []byte) message {
	root := rootTable(flatbuffer)
	if version := root.int(messageVersion, 2, 0); version != version4 && version != version5 {
		fail("it has Arrow metadata version %d; write it with Arrow 1.0 or later", version+1)
	}
	m := message{root.int(messageKind, 1, 0), root.child(messageHeader), root.int(messageBodySize, 8, 0)}
	if !m.header.present() {
		fail("a header is damaged: it is empty")
	}
	return m
}

func (m message) wantKind(kind int) {
	if m.kind != kind {
		fail("its parts are out of order: a stream is a schema, then batches, then an end")
	}
}

// Parser reads IPC streams that are whole in memory. It is for one goroutine.
type Parser struct {
	Limits Limits

	schemas schemaCache
	decoder decoder
	stream  Stream
}

// Parse reads a stream without copying it. The Stream, its Batches and their
// Columns slices are reused by the next call; a copy of an Array stays valid.
// Equal fields usually give the same *Schema.
func (p *Parser) Parse(payload []byte) (_ *Stream, err error) {
	defer catch(&err)
	if bytes.HasPrefix(payload, []byte(fileMagic)) {
		fail("it is an Arrow file, not an Arrow stream; write it with pyarrow.ipc.new_stream or polars' write_ipc_stream")
	}
	m, _, rest, ok := nextMessage(payload)
	if !ok {
		fail("it is empty; an Arrow stream starts with a schema")
	}
	m.wantKind(kindSchema)
	schema := p.schemas.get(m.header.tables(schemaFields))
	p.stream = Stream{Schema: schema, Metadata: readSchemaMetadata(m.header), Batches: p.reusableBatches()}

	d := &p.decoder
	d.schema, d.budget, d.decompressor.produced = schema, budget{limit: p.Limits.Bytes}, 0
	clear(d.dictionaries)
	p.readBatches(rest)
	d.joinAllDeltas()
	p.stream.Decompressed = d.decompressor.produced
	return &p.stream, nil
}

// MaxOwnBytes is the most that 32-bit offsets allow.
const MaxOwnBytes = 1<<31 - 1

// ParseOwn reads a stream that Volley wrote, or has read under limits before.
func ParseOwn(payload []byte) (*Stream, error) {
	return (&Parser{Limits: Limits{Rows: maxLength, Bytes: MaxOwnBytes}}).Parse(payload)
}

// reusableBatches keeps only the first batch's memory, the one that is always
// overwritten, so that no old payload is kept alive.
func (p *Parser) reusableBatches() []Batch {
	if len(p.stream.Batches) > 1 {
		return slices.Clone(p.stream.Batches[:1])[:0]
	}
	return p.stream.Batches[:0]
}

func (p *Parser) readBatches(rest []byte) {
	rowsLeft := p.Limits.Rows
	for {
		m, body, after, ok := nextMessage(rest)
		if !ok {
			if len(bytes.TrimLeft(after, "\x00")) > 0 {
				fail("more data follows the end of the stream; send one stream in each message")
			}
			return
		}
		if rest = after; m.kind == kindDictionary {
			p.decoder.readDictionary(m.header, body)
			continue
		}
		m.wantKind(kindBatch)
		rows := m.header.int(batchRows, 8, 0)
		if rows > rowsLeft {
			fail("%w: it has more than %d rows; send fewer in each message", ErrTooLarge, p.Limits.Rows)
		}
		rowsLeft -= rows

		n := len(p.stream.Batches)
		p.stream.Batches = slices.Grow(p.stream.Batches, 1)[:n+1]
		batch := &p.stream.Batches[n]
		*batch = p.decoder.readBatch(m.header, body, p.stream.Schema.Fields, batch.Columns)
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

func failCutShort() { fail("it is cut short, or a length in it is damaged") }

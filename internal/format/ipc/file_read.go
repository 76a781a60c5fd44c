package ipc

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/volley-inference/volley/internal/table"
)

// Slots of the Footer table in Arrow's File.fbs.
const footerVersion, footerSchema, footerDictionaries, footerBatches = 0, 1, 2, 3

const blockSize = 24

// FileReader reads an IPC file, or a stream saved as a file, a batch at a time.
type FileReader struct {
	Schema   *table.Schema
	Metadata []table.KeyValue

	file    io.ReaderAt
	size    int
	limits  Limits
	decoder decoder

	// A file lists where its messages are. In a stream each follows the last.
	stream *bufio.Reader
	blocks []byte
	next   int
}

// NewFileReader reads the schema of a file. The limits apply to each batch.
func NewFileReader(file io.ReaderAt, size int, limits Limits) (_ *FileReader, err error) {
	defer table.Catch(&err)
	r := &FileReader{file: file, size: size, limits: limits}
	if string(r.read(0, len(fileMagic))) != fileMagic {
		return NewStreamReader(io.NewSectionReader(file, 0, int64(size)), limits)
	}
	footer := r.readFooter()
	r.blocks = append(footer.vector(footerDictionaries, blockSize), footer.vector(footerBatches, blockSize)...)
	r.start(footer.child(footerSchema))
	return r, nil
}

// NewStreamReader reads a stream that cannot seek.
func NewStreamReader(stream io.Reader, limits Limits) (_ *FileReader, err error) {
	defer table.Catch(&err)
	r := &FileReader{stream: bufio.NewReader(stream), limits: limits}
	r.start(r.firstMessage())
	return r, nil
}

func (r *FileReader) firstMessage() flatTable {
	m, _, _ := r.nextMessage()
	m.wantKind(kindSchema)
	return m.header
}

func (r *FileReader) start(schema flatTable) {
	r.Schema = readSchema(schema.tables(schemaFields))
	r.Metadata = readSchemaMetadata(schema)
	r.decoder = decoder{schema: r.Schema, inFile: true}
}

// Position is how far into a file the reader has got.
func (r *FileReader) Position() int { return r.next }

// Next returns the next batch, or io.EOF. Later calls leave it as it is.
func (r *FileReader) Next() (_ table.Batch, err error) {
	defer table.Catch(&err)
	r.decoder.budget = table.Budget{Limit: r.limits.Bytes}
	for {
		m, body, ok := r.nextMessage()
		if !ok {
			return table.Batch{}, io.EOF
		}
		if m.kind == kindDictionary {
			r.decoder.readDictionary(m.header, body)
			continue
		}
		m.wantKind(kindBatch)
		if m.header.int(batchRows, 8, 0) > r.limits.Rows {
			table.Fail("%w: a batch has more than %d rows; write smaller batches", table.ErrTooLarge, r.limits.Rows)
		}
		r.decoder.joinAllDeltas()
		return r.decoder.readBatch(m.header, body, r.Schema.Fields, nil), nil
	}
}

func (r *FileReader) readFooter() flatTable {
	end := r.size - 4 - len(fileMagic)
	trailer := r.read(end, r.size-end)
	if string(trailer[4:]) != fileMagic {
		failCutShort()
	}
	size := int(le.Uint32(trailer))
	return rootTable(r.read(end-size, size))
}

func (r *FileReader) nextMessage() (m message, body []byte, ok bool) {
	switch {
	case r.atEnd():
		return m, nil, false
	case r.stream == nil:
		r.next = int(table.SignedAt(r.blocks, 8, 0))
		r.blocks = r.blocks[blockSize:]
	}
	size := headerSize(r.take(prefixSize))
	if size == 0 {
		if r.stream == nil || !r.atEnd() {
			table.Fail("more data follows the end of the stream; keep one stream in each file")
		}
		return m, nil, false
	}
	m = readMessage(r.take(size))
	return m, r.take(m.bodySize), true
}

func (r *FileReader) atEnd() bool {
	if r.stream == nil {
		return len(r.blocks) == 0
	}
	_, err := r.stream.Peek(1)
	return err == io.EOF
}

func (r *FileReader) take(size int) []byte {
	r.next += size
	if r.stream == nil {
		return r.read(r.next-size, size)
	}
	(&table.Budget{Limit: r.limits.Bytes}).Spend(size)
	// A damaged length must not be allocated before its bytes have come.
	data := bytes.NewBuffer(make([]byte, 0, min(size, 16<<20)+bytes.MinRead))
	if _, err := io.CopyN(data, r.stream, int64(size)); errors.Is(err, io.EOF) {
		failCutShort()
	} else if err != nil {
		table.Fail("%w", err)
	}
	return data.Bytes()
}

func (r *FileReader) read(offset, size int) []byte {
	if offset < 0 || size < 0 || size > r.size-offset {
		failCutShort()
	}
	(&table.Budget{Limit: r.limits.Bytes}).Spend(size)
	data := make([]byte, size)
	if n, err := r.file.ReadAt(data, int64(offset)); n < size {
		table.Fail("%w", err)
	}
	return data
}

package ipc

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/volley-inference/volley/internal/table"
)

const (
	codecLZ4, codecZstd = 0, 1
	// storedAsIs, in place of a length, marks a buffer that did not compress.
	storedAsIs = -1
	// zstdSlack lets the decoder use its fast path, which writes in whole words.
	zstdSlack = 16
)

// zstdDecoder never writes past the capacity that it is given, and keeps no
// window of its own, whatever a frame asks for.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

type decompressor struct {
	lz4   *lz4.Reader
	input bytes.Reader
	// produced counts the bytes allocated for output.
	produced int
}

func (d *decoder) decompress(buffer []byte) []byte {
	size := int(table.SignedAt(d.first(buffer, 8), 8, 0))
	if size == storedAsIs {
		d.budget.Spend(len(buffer))
		return buffer[8:]
	}
	if size == 0 {
		return nil
	}
	d.budget.Spend(size)
	d.decompressor.produced += size

	var out []byte
	var err error
	switch d.compression.int(0, 1, codecLZ4) {
	case codecLZ4:
		out, err = d.decompressor.fromLZ4(buffer[8:], size)
	case codecZstd:
		out, err = fromZstd(buffer[8:], size)
	default:
		d.fail("its compression is neither LZ4 nor zstd")
	}
	if err != nil {
		d.fail("it does not decompress: " + err.Error())
	}
	if len(out) != size {
		d.fail("it decompresses to another length than it states")
	}
	return out
}

func (c *decompressor) fromLZ4(compressed []byte, size int) ([]byte, error) {
	if c.lz4 == nil {
		c.lz4 = lz4.NewReader(nil)
	}
	c.input.Reset(compressed)
	c.lz4.Reset(&c.input)
	// Asking for a byte too many reaches the frame's end and its checksum.
	out := make([]byte, size+1)
	filled := 0
	for filled < len(out) {
		n, err := c.lz4.Read(out[filled:])
		filled += n
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a frame that was cut short.
			break
		} else if err != nil {
			return nil, err
		}
	}
	return out[:filled], nil
}

func fromZstd(compressed []byte, size int) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(compressed, make([]byte, 0, size+zstdSlack))
}

package format

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// frameBytes is enough for a frame to compress as well as a whole file would.
const frameBytes = 1 << 20

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithWindowSize(frameBytes), zstd.WithZeroFrames(true))
})

// compressor makes a frame of each write. Readers take the frames as one stream.
type compressor struct {
	out         io.Writer
	compression string
}

func (c compressor) Write(data []byte) (int, error) {
	frame, err := c.frame(data)
	if err != nil {
		return 0, err
	}
	_, err = c.out.Write(frame)
	return len(data), err
}

func (c compressor) frame(data []byte) ([]byte, error) {
	switch c.compression {
	case "":
		return data, nil
	case ".gz":
		var frame bytes.Buffer
		writer := gzip.NewWriter(&frame)
		_, err := writer.Write(data)
		err = errors.Join(err, writer.Close())
		return frame.Bytes(), err
	}
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(data, nil), nil
}

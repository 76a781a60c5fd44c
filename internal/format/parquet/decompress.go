package parquet

import (
	"bytes"
	"encoding/binary"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// decompressors fill plain, and never take more memory. The Parquet library's own
// grow their buffer without end on a damaged page.
var decompressors = map[format.CompressionCodec]func(plain, packed []byte) (count int, err error){
	format.Snappy: fromSnappy,
	format.Gzip:   fromGzip,
	format.Brotli: fromBrotli,
	format.Zstd:   fromZstd,
	format.Lz4:    fromOldLZ4,
	format.Lz4Raw: fromLZ4,
}

func fromSnappy(plain, packed []byte) (int, error) {
	if count, err := s2.DecodedLen(packed); err != nil || count != len(plain) {
		return count, err
	}
	_, err := s2.Decode(plain, packed)
	return len(plain), err
}

func fromGzip(plain, packed []byte) (int, error) {
	in, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return 0, err
	}
	return io.ReadFull(in, plain)
}

func fromBrotli(plain, packed []byte) (int, error) {
	return io.ReadFull(brotli.NewReader(bytes.NewReader(packed)), plain)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

func fromZstd(plain, packed []byte) (int, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return 0, err
	}
	decoded, err := decoder.DecodeAll(packed, plain[:0:len(plain)])
	return copy(plain, decoded), err
}

func fromLZ4(plain, packed []byte) (int, error) { return lz4.UncompressBlock(packed, plain) }

// fromOldLZ4 reads Hadoop's blocks, each after its two sizes. Other writers put one
// bare block under the same name.
func fromOldLZ4(plain, packed []byte) (int, error) {
	done := 0
	for rest := packed; len(rest) > 8 && int(binary.BigEndian.Uint32(rest[4:])) <= len(rest)-8; {
		end := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		count, err := fromLZ4(plain[done:], rest[8:end])
		if err != nil || count != int(binary.BigEndian.Uint32(rest)) {
			break
		}
		done += count
		rest = rest[end:]
		if len(rest) == 0 {
			return done, nil
		}
	}
	return fromLZ4(plain, packed)
}

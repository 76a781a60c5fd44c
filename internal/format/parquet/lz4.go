package parquet

import (
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// lz4Raw is what pyarrow and polars write for "lz4". It is only ever decoded.
type lz4Raw struct{ compress.Codec }

func init() { compress.RegisterCodec(compress.Compression(7), lz4Raw{}) }

// Decode panics on damage, as the library's own codecs do.
func (lz4Raw) Decode(dst, src []byte) []byte {
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		panic(err)
	}
	return dst[:n]
}

package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

// maxPadding is how many values the last run of a page may have to spare.
const maxPadding = 1 << 16

// firstRuns returns the runs of Parquet's RLE that hold count values. The library
// would allocate whatever a damaged run claims.
func firstRuns(data []byte, bitWidth, count int) ([]byte, error) {
	end := 0
	for count > 0 {
		head, size := binary.Uvarint(data[min(end, len(data)):])
		values := head >> 1
		if size <= 0 || values > maxPageValues {
			return nil, errPage
		}
		if isBitPacked := head&1 == 1; isBitPacked {
			end += size + int(values)*bitWidth
			count -= 8 * int(values)
		} else {
			end += size + (bitWidth+7)/8
			count -= int(values)
		}
	}
	// Some writers leave out the bytes of the padding.
	lacking := end - len(data)
	if -count > maxPadding || 8*lacking > -count*bitWidth {
		return nil, errPage
	}
	if lacking > 0 {
		return append(data[:len(data):len(data)], make([]byte, lacking)...), nil
	}
	return data[:end], nil
}

// decodeLevels gives none if the highest level is 0.
func decodeLevels(dst, data []byte, highest byte, count int) ([]byte, error) {
	if highest == 0 {
		return nil, nil
	}
	encoding := rle.Encoding{BitWidth: bits.Len8(highest)}
	data, err := firstRuns(data, encoding.BitWidth, count)
	if err != nil {
		return nil, err
	}
	dst, err = encoding.DecodeLevels(dst, data)
	if err != nil {
		return nil, err
	}
	return dst[:count], nil
}

// cutLevels decodes the levels at the start of a version 1 page.
func cutLevels(dst, page []byte, encoding format.Encoding, highest byte, count int) (levels, rest []byte, err error) {
	switch {
	case highest == 0:
		return nil, page, nil
	case encoding == format.BitPacked:
		return cutBitPacked(dst, page, bits.Len8(highest), count)
	}
	data, rest, err := cutSized(page)
	if err != nil {
		return nil, nil, err
	}
	levels, err = decodeLevels(dst, data, highest, count)
	return levels, rest, err
}

// cutSized takes the bytes that follow their own length.
func cutSized(data []byte) (sized, rest []byte, err error) {
	if len(data) < 4 || int(le.Uint32(data)) > len(data)-4 {
		return nil, nil, errPage
	}
	end := 4 + int(le.Uint32(data))
	return data[4:end], data[end:], nil
}

// cutBitPacked reads the levels of the oldest writers, which start at a byte's highest bit.
func cutBitPacked(dst, page []byte, bitWidth, count int) (levels, rest []byte, err error) {
	size := (count*bitWidth + 7) / 8
	if size > len(page) {
		return nil, nil, errPage
	}
	levels = table.Resize(dst, count)
	for at := range count * bitWidth {
		if at%bitWidth == 0 {
			levels[at/bitWidth] = 0
		}
		levels[at/bitWidth] = levels[at/bitWidth]<<1 | page[at/8]>>(7-at%8)&1
	}
	return levels, page[size:], nil
}

// decodeIndices reads those into a dictionary. They are checked as they are used.
func decodeIndices(dst []int32, data []byte, count int) ([]int32, error) {
	if count == 0 {
		return dst[:0], nil
	}
	if len(data) == 0 || data[0] > 32 {
		return nil, errPage
	}
	encoding := rle.Encoding{BitWidth: int(data[0])}
	runs, err := firstRuns(data[1:], encoding.BitWidth, count)
	if err != nil {
		return nil, err
	}
	dst, err = encoding.DecodeInt32(dst, runs)
	if err != nil {
		return nil, err
	}
	return dst[:count], nil
}

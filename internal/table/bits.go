package table

import (
	"encoding/binary"
	"math/bits"
)

var le = binary.LittleEndian

// zeros fills up a short view.
var zeros [viewSize]byte

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }

// BitmapSize is the bytes of so many bits.
func BitmapSize(length int) int { return (length + 7) / 8 }

// CountBits counts those that are set among the first length.
func CountBits(bitmap []byte, length int) int {
	count := 0
	whole := bitmap[:length/8]
	for ; len(whole) >= 8; whole = whole[8:] {
		count += bits.OnesCount64(le.Uint64(whole))
	}
	for _, b := range whole {
		count += bits.OnesCount8(b)
	}
	if rest := length % 8; rest > 0 {
		count += bits.OnesCount8(bitmap[length/8] & (1<<rest - 1))
	}
	return count
}

// SignedAt reads integer i of a buffer in which each has width bytes.
func SignedAt(buf []byte, width, i int) int64 {
	switch width {
	case 4:
		return int64(int32(le.Uint32(buf[4*i:])))
	case 8:
		return int64(le.Uint64(buf[8*i:]))
	case 2:
		return int64(int16(le.Uint16(buf[2*i:])))
	default:
		return int64(int8(buf[i]))
	}
}

func unsignedAt(buf []byte, width, i int) uint64 {
	return uint64(SignedAt(buf, width, i)) & (^uint64(0) >> (64 - 8*width))
}

// appendInt appends the low width bytes of value.
func appendInt(buf []byte, width, value int) []byte {
	if width == 4 {
		return le.AppendUint32(buf, uint32(value))
	}
	return le.AppendUint64(buf, uint64(value))[:len(buf)+width]
}

// wordAt gives zeros for what lies past the end.
func wordAt(bitmap []byte, at int) uint64 {
	if at+8 <= len(bitmap) {
		return le.Uint64(bitmap[at:])
	}
	var word [8]byte
	copy(word[:], bitmap[at:])
	return le.Uint64(word[:])
}

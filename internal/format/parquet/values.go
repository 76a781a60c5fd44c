package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/format"
)

var le = binary.LittleEndian

// values are some that are not null. A boolean is a byte.
type values struct {
	// width is the bytes of each. If it is 0, value i lies from offsets[i] to offsets[i+1].
	width   int
	data    []byte
	offsets []uint32
}

// reset keeps the memory.
func (v *values) reset(width int) {
	v.width = width
	v.data = v.data[:0]
	v.offsets = append(v.offsets[:0], 0)
}

func (v *values) count() int {
	if v.width == 0 {
		return len(v.offsets) - 1
	}
	return len(v.data) / v.width
}

func (v *values) at(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width:][:v.width]
}

var errTooLarge = fmt.Errorf("some rows together hold more than %d GiB; write it with smaller row groups",
	maxPageBytes>>30)

func (v *values) append(value []byte) error {
	if len(v.data)+len(value) > math.MaxInt32/2 {
		return errTooLarge
	}
	v.data = append(v.data, value...)
	if v.width == 0 {
		v.offsets = append(v.offsets, uint32(len(v.data)))
	}
	return nil
}

func (v *values) appendRange(source *values, from, to int) error {
	if v.width > 0 {
		return v.append(source.data[from*v.width : to*v.width])
	}
	for i := from; i < to; i++ {
		if err := v.append(source.at(i)); err != nil {
			return err
		}
	}
	return nil
}

// appendChosen looks each index up in the dictionary.
func (v *values) appendChosen(dictionary *values, indices []int32) (err error) {
	switch v.width {
	case 4:
		v.data, err = appendChosen[uint32](v.data, dictionary.data, indices)
	case 8:
		v.data, err = appendChosen[uint64](v.data, dictionary.data, indices)
	default:
		err = checkIndices(indices, dictionary.count())
		for i := 0; i < len(indices) && err == nil; i++ {
			err = v.append(dictionary.at(int(indices[i])))
		}
	}
	return err
}

func appendChosen[T uint32 | uint64](data, dictionary []byte, indices []int32) ([]byte, error) {
	start := len(data)
	size := len(indices) * binary.Size(T(0))
	data = slices.Grow(data, size)[:start+size]
	chosen, all := viewAs[T](data[start:])[:len(indices)], viewAs[T](dictionary)
	for i, index := range indices {
		if uint(index) >= uint(len(all)) {
			return nil, errPage
		}
		chosen[i] = all[index]
	}
	return data, nil
}

func checkIndices(indices []int32, dictionarySize int) error {
	if slices.ContainsFunc(indices, func(index int32) bool { return uint(index) >= uint(dictionarySize) }) {
		return errPage
	}
	return nil
}

var encodings = map[format.Encoding]encoding.Encoding{
	format.Plain:                &plain.Encoding{},
	format.DeltaBinaryPacked:    &delta.BinaryPackedEncoding{},
	format.DeltaLengthByteArray: &delta.LengthByteArrayEncoding{},
	format.DeltaByteArray:       &delta.ByteArrayEncoding{},
	format.ByteStreamSplit:      &bytestreamsplit.Encoding{},
}

// decode replaces the values with those of a page, as they are stored.
func (v *values) decode(l *leaf, data []byte, code format.Encoding, count int) (err error) {
	v.reset(l.storedWidth())
	decoder := encodings[code]
	switch {
	case count == 0:
		return nil
	case l.physical == format.Boolean:
		return v.decodeBooleans(data, code, count)
	case decoder == nil:
		return fmt.Errorf("its encoding, %s, is not supported; write it with pyarrow's defaults", code)
	case code != format.Plain && code != format.ByteStreamSplit && deltaCount(data) > count+maxPadding:
		return errPage
	case code == format.Plain && v.width == 0:
		return v.decodePlainBytes(data, count)
	case code == format.Plain:
		v.data = append(v.data, data...)
	case v.width == 0:
		v.data, v.offsets, err = decoder.DecodeByteArray(v.data, data, v.offsets)
	case code == format.DeltaBinaryPacked && l.physical == format.Int32:
		// DuckDB takes the differences in 64 bits, and they may need 33.
		v.data, err = decodeNumbers(decoder.DecodeInt64, v.data, data)
		v.data = lowHalves(v.data)
	case code == format.DeltaBinaryPacked && l.physical == format.Int64:
		v.data, err = decodeNumbers(decoder.DecodeInt64, v.data, data)
	case l.physical == format.Float:
		v.data, err = decodeNumbers(decoder.DecodeFloat, v.data, data)
	case l.physical == format.Double:
		v.data, err = decodeNumbers(decoder.DecodeDouble, v.data, data)
	default:
		v.data, err = decoder.DecodeFixedLenByteArray(v.data, data, v.width)
	}
	if err != nil {
		return fmt.Errorf("a page is damaged: %w", err)
	}
	return v.keepFirst(count)
}

func (v *values) keepFirst(count int) error {
	if v.count() < count {
		return errPage
	}
	if v.width == 0 {
		v.offsets = v.offsets[:count+1]
	} else {
		v.data = v.data[:count*v.width]
	}
	return nil
}

// deltaCount is the third number in the header of a delta encoding, for which the library allocates.
func deltaCount(data []byte) (count int) {
	for range 3 {
		value, size := binary.Uvarint(data)
		count = int(min(value, math.MaxInt32))
		data = data[max(0, size):]
	}
	return count
}

func decodeNumbers[T number](
	decode func(dst []T, src []byte) ([]T, error), room, data []byte,
) ([]byte, error) {
	numbers, err := decode(viewAs[T](room[:cap(room)])[:0], data)
	return bytesOf(numbers), err
}

// lowHalves narrows numbers of 64 bits in place.
func lowHalves(data []byte) []byte {
	narrow := viewAs[uint32](data)
	for i, wide := range viewAs[uint64](data) {
		narrow[i] = uint32(wide)
	}
	return data[:len(data)/2]
}

// decodePlainBytes stops at count, as some writers pad their pages.
func (v *values) decodePlainBytes(data []byte, count int) error {
	for range count {
		value, rest, err := cutSized(data)
		if err != nil {
			return err
		}
		if err := v.append(value); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func (v *values) decodeBooleans(data []byte, code format.Encoding, count int) (err error) {
	if code == format.RLE {
		data, _, err = cutSized(data)
		if err != nil {
			return err
		}
		v.data, err = decodeLevels(v.data, data, 1, count)
		return err
	}
	if code != format.Plain || count > 8*len(data) {
		return errPage
	}
	for i := range count {
		v.data = append(v.data, data[i/8]>>(i%8)&1)
	}
	return nil
}

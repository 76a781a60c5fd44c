package parquet

import "unsafe"

type number interface {
	int32 | int64 | uint32 | uint64 | float32 | float64
}

// viewAs and bytesOf share the memory of numbers, which are little-endian here as in the file.
func viewAs[T number](data []byte) []T {
	start := (*T)(unsafe.Pointer(unsafe.SliceData(data)))
	return unsafe.Slice(start, len(data)/int(unsafe.Sizeof(*start)))
}

func bytesOf[T number](numbers []T) []byte {
	start := unsafe.SliceData(numbers)
	return unsafe.Slice((*byte)(unsafe.Pointer(start)), len(numbers)*int(unsafe.Sizeof(*start)))
}

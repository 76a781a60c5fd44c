package model

import (
	"fmt"
	"unsafe"
)

// Tensor holds the values of one input or output for a batch of rows.
type Tensor struct {
	Name string
	Type DataType
	// Shape starts with the number of rows.
	Shape []int
	// Data holds the values in row-major order, little-endian, without gaps.
	Data []byte

	// Offsets starts at 0 and divides what has no fixed size. For a type of
	// size 0, value i is Data[Offsets[i]:Offsets[i+1]]. In a sparse tensor,
	// row i has the keys and values from Offsets[i] up to Offsets[i+1].
	Offsets []int
	// Keys is non-nil in a sparse tensor, and has the key of each value.
	Keys []int64
	// Valid, if non-nil, is false for each value that is null.
	Valid []bool
}

// Element is a Go type that a tensor can hold directly.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// NewTensor wraps values, without copying them. The shape starts with the
// number of rows; without one, each value is a row.
func NewTensor[T Element](name string, values []T, shape ...int) Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	dataType := dataTypeOf[T]()
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*dataType.Size())
	return Tensor{Name: name, Type: dataType, Shape: shape, Data: data}
}

// NewTextTensor makes a Text tensor, with the shape read as by [NewTensor].
func NewTextTensor(name string, values []string, shape ...int) Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	t := Tensor{Name: name, Type: Text, Shape: shape, Offsets: make([]int, 1, len(values)+1)}
	for _, value := range values {
		t.Data = append(t.Data, value...)
		t.Offsets = append(t.Offsets, len(t.Data))
	}
	return t
}

// Values views a tensor's data as a slice, without copying it. It panics if T
// is not the tensor's type.
func Values[T Element](t Tensor) []T {
	if want := dataTypeOf[T](); t.Type != want {
		panic(fmt.Sprintf("model: tensor %q holds %s, not %s", t.Name, t.Type, want))
	}
	if len(t.Data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&t.Data[0])), len(t.Data)/t.Type.Size())
}

// Bytes returns value i of a tensor whose type has size 0, without copying it.
func (t Tensor) Bytes(i int) []byte {
	return t.Data[t.Offsets[i]:t.Offsets[i+1]]
}

func dataTypeOf[T Element]() DataType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case float32:
		return Float32
	default:
		return Float64
	}
}

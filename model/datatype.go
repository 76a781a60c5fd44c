package model

import "strconv"

// DataType is the type of a tensor's values.
type DataType uint8

// The types of the Open Inference Protocol, with its BYTES told apart into
// opaque bytes, UTF-8 text, values written as JSON, and times in ISO 8601.
const (
	Bool DataType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Bytes
	Text
	JSON
	DateTime
	// Arrow is for a column of any Arrow type. The tensor's shape is its rows, and its
	// Data is an IPC stream of one batch with that one column.
	Arrow
)

var dataTypes = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Bytes: {"bytes", 0}, Text: {"text", 0}, JSON: {"json", 0}, DateTime: {"datetime", 0},
	Arrow: {"arrow", 0},
}

func (t DataType) known() bool { return t != 0 && int(t) < len(dataTypes) }

// Size is the bytes of one value, or 0 where values differ in length.
func (t DataType) Size() int {
	if !t.known() {
		return 0
	}
	return dataTypes[t].size
}

func (t DataType) String() string {
	if !t.known() {
		return "DataType(" + strconv.Itoa(int(t)) + ")"
	}
	return dataTypes[t].name
}

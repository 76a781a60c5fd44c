package number

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/model"
)

var le = binary.LittleEndian

// IsFloatType reports whether a tensor's type is a float of any width.
func IsFloatType(t model.DataType) bool { return model.Float16 <= t && t <= model.Float64 }

// IsSignedType reports whether a tensor's type is a signed integer.
func IsSignedType(t model.DataType) bool { return model.Int8 <= t && t <= model.Int64 }

// Load reads value i of a tensor whose type has a fixed size.
func Load(t model.Tensor, i int) Number {
	size := t.Type.Size()
	var word [8]byte
	copy(word[:], t.Data[i*size:][:size])
	bits := le.Uint64(word[:])
	switch {
	case t.Type == model.Float16:
		return Float(float64(float16.Frombits(uint16(bits)).Float32()))
	case t.Type == model.BFloat16:
		return Float(float64(fromBFloat16(uint16(bits))))
	case t.Type == model.Float32:
		return Float(float64(math.Float32frombits(uint32(bits))))
	case t.Type == model.Float64:
		return Float(math.Float64frombits(bits))
	case IsSignedType(t.Type):
		return Int(table.SignedAt(word[:], size, 0))
	}
	return Uint(bits)
}

// Store writes the number as a value of the type, and reports whether it fits.
// Floats round, but one that was finite and is now infinite does not fit.
func (n Number) Store(t model.DataType, dst []byte) bool {
	var stored float32
	switch t {
	case model.Float64:
		le.PutUint64(dst, math.Float64bits(n.Float64()))
		return true
	case model.Float32:
		stored = toFloat[float32](n)
		le.PutUint32(dst, math.Float32bits(stored))
	case model.Float16:
		half := float16.Fromfloat32(toFloat[float32](n))
		stored = half.Float32()
		le.PutUint16(dst, half.Bits())
	case model.BFloat16:
		high := toBFloat16(toFloat[float32](n))
		stored = fromBFloat16(high)
		le.PutUint16(dst, high)
	default:
		return n.storeInteger(t, dst)
	}
	return !math.IsInf(float64(stored), 0) || math.IsInf(n.Value, 0)
}

// Append is Store at the end of a tensor's data.
func (n Number) Append(data []byte, t model.DataType) (_ []byte, fits bool) {
	var word [8]byte
	fits = n.Store(t, word[:])
	return append(data, word[:t.Size()]...), fits
}

func (n Number) storeInteger(t model.DataType, dst []byte) bool {
	n, ok := n.Whole()
	if !ok || t.Size() == 0 {
		return false
	}
	limit := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	switch {
	case IsSignedType(t) && n.Negative:
		limit = limit/2 + 1
	case IsSignedType(t):
		limit /= 2
	case n.Negative:
		return false
	case t == model.Bool:
		limit = 1
	}
	bits := n.Magnitude
	if n.Negative {
		bits = -bits
	}
	var value [8]byte
	le.PutUint64(value[:], bits)
	copy(dst, value[:t.Size()])
	return n.Magnitude <= limit
}

// toBFloat16 rounds to the nearest, and a tie to even.
func toBFloat16(value float32) uint16 {
	if math.IsNaN(float64(value)) {
		return 0x7FC0
	}
	bits := math.Float32bits(value)
	return uint16((bits + 0x7FFF + (bits>>16)&1) >> 16)
}

func fromBFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// Floats returns the values of a Float32 or Float64 tensor.
func Floats(t model.Tensor) []float64 {
	if t.Type == model.Float64 {
		return model.Values[float64](t)
	}
	values := make([]float64, len(t.Data)/4)
	for i, value := range model.Values[float32](t) {
		values[i] = float64(value)
	}
	return values
}

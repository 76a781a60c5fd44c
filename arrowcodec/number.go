package arrowcodec

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/x448/float16"

	"github.com/volley-inference/volley/model"
)

var le = binary.LittleEndian

// number is a float, or an exact integer of any width and sign.
type number struct {
	isFloat   bool
	negative  bool
	magnitude uint64
	value     float64
}

func float(value float64) number { return number{isFloat: true, value: value} }

func unsigned(value uint64) number { return number{magnitude: value} }

func integer(value int64) number {
	if value < 0 {
		return number{negative: true, magnitude: -uint64(value)}
	}
	return unsigned(uint64(value))
}

func boolean(value bool) number {
	if value {
		return unsigned(1)
	}
	return unsigned(0)
}

// parseNumber keeps integers exact, also when zeros follow their point.
func parseNumber(text []byte) (number, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(bytes.TrimLeft(fraction, "0")) == 0 {
		if magnitude, err := strconv.ParseUint(string(whole), 10, 64); err == nil {
			return number{negative: negative && magnitude > 0, magnitude: magnitude}, true
		}
	}
	// Go would also read hexadecimal, which in a table is an id and not a number.
	if value, err := strconv.ParseFloat(string(text), 64); err == nil && !bytes.ContainsAny(text, "xX_") {
		return float(value), true
	}
	isTrue := bytes.EqualFold(text, []byte("true"))
	return boolean(isTrue), isTrue || bytes.EqualFold(text, []byte("false"))
}

// isInexact reports whether the number is an integer that a float64 may round.
func (n number) isInexact() bool { return !n.isFloat && n.magnitude > 1<<53 }

func (n number) isNaN() bool { return n.isFloat && math.IsNaN(n.value) }

// whole returns the number as an integer, if it is one.
func (n number) whole() (number, bool) {
	if !n.isFloat {
		return n, true
	}
	size := math.Abs(n.value)
	if size != math.Trunc(size) || size >= 1<<64 {
		return n, false
	}
	return number{negative: n.value < 0, magnitude: uint64(size)}, true
}

func toFloat[F float32 | float64](n number) F {
	switch {
	case n.isFloat:
		return F(n.value)
	case n.negative:
		return -F(n.magnitude)
	default:
		return F(n.magnitude)
	}
}

func (n number) appendText(dst []byte) []byte {
	if n.isFloat {
		return strconv.AppendFloat(dst, n.value, 'g', -1, 64)
	}
	if n.negative {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, n.magnitude, 10)
}

func (n number) String() string { return string(n.appendText(nil)) }

// store writes the number as a value of the type, and reports whether it fits.
// Floats round, but no finite number becomes infinite.
func (n number) store(t model.DataType, dst []byte) bool {
	var stored float32
	switch t {
	case model.Float64:
		le.PutUint64(dst, math.Float64bits(toFloat[float64](n)))
		return true
	case model.Float32:
		stored = toFloat[float32](n)
		le.PutUint32(dst, math.Float32bits(stored))
	case model.Float16:
		half := float16.Fromfloat32(toFloat[float32](n))
		stored = half.Float32()
		le.PutUint16(dst, half.Bits())
	case model.BFloat16:
		high := bfloat16(toFloat[float32](n))
		stored = math.Float32frombits(uint32(high) << 16)
		le.PutUint16(dst, high)
	default:
		return n.storeInteger(t, dst)
	}
	return !math.IsInf(float64(stored), 0) || math.IsInf(n.value, 0)
}

func (n number) storeInteger(t model.DataType, dst []byte) bool {
	n, ok := n.whole()
	if !ok || t.Size() == 0 {
		return false
	}
	limit := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	switch {
	case isSigned(t) && n.negative:
		limit = limit/2 + 1
	case isSigned(t):
		limit /= 2
	case n.negative:
		return false
	case t == model.Bool:
		limit = 1
	}
	bits := n.magnitude
	if n.negative {
		bits = -bits
	}
	var value [8]byte
	le.PutUint64(value[:], bits)
	copy(dst, value[:t.Size()])
	return n.magnitude <= limit
}

// bfloat16 rounds to the nearest, and a tie to even.
func bfloat16(value float32) uint16 {
	if math.IsNaN(float64(value)) {
		return 0x7FC0
	}
	bits := math.Float32bits(value)
	return uint16((bits + 0x7FFF + (bits>>16)&1) >> 16)
}

func isFloat(t model.DataType) bool { return model.Float16 <= t && t <= model.Float64 }

func isSigned(t model.DataType) bool { return model.Int8 <= t && t <= model.Int64 }

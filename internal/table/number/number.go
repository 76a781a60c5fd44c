// Package number converts single numbers between text, table columns and the
// types of tensors. Integers stay exact.
package number

import (
	"bytes"
	"math"
	"strconv"

	"github.com/volley-inference/volley/internal/table"
)

// Number is a float, or an exact integer of any width and sign.
type Number struct {
	IsFloat bool
	// Negative and Magnitude hold an integer, and Value a float.
	Negative  bool
	Magnitude uint64
	Value     float64
}

// Float makes a Number.
func Float(value float64) Number { return Number{IsFloat: true, Value: value} }

// Uint makes a Number.
func Uint(value uint64) Number { return Number{Magnitude: value} }

// Int makes a Number.
func Int(value int64) Number {
	if value < 0 {
		return Number{Negative: true, Magnitude: -uint64(value)}
	}
	return Uint(uint64(value))
}

// Bool is 1 for true and 0 for false.
func Bool(value bool) Number {
	if value {
		return Uint(1)
	}
	return Uint(0)
}

// Canonical is equal for numbers of equal value, whatever their type.
func (n Number) Canonical() Number {
	if whole, isWhole := n.Whole(); isWhole {
		return whole
	}
	return n
}

// Parse reads a number, true or false. It keeps integers exact, also when zeros
// follow their point.
func Parse(text []byte) (Number, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(bytes.TrimLeft(fraction, "0")) == 0 {
		if magnitude, err := strconv.ParseUint(string(whole), 10, 64); err == nil {
			return Number{Negative: negative && magnitude > 0, Magnitude: magnitude}, true
		}
	}
	// Go would also read hexadecimal, which in a table is an id and not a number.
	if value, err := strconv.ParseFloat(string(text), 64); err == nil && !bytes.ContainsAny(text, "xX_") {
		return Float(value), true
	}
	isTrue := bytes.EqualFold(text, []byte("true"))
	return Bool(isTrue), isTrue || bytes.EqualFold(text, []byte("false"))
}

// At reads value i of an array, and reports false if that holds no numbers.
func At(a *table.Array, i int) (Number, bool) {
	switch f := a.Field; {
	case f.Kind == table.Float:
		return Float(a.Float(i)), true
	case f.Kind == table.Int && f.Signed:
		return Int(a.Int(i)), true
	case f.Kind == table.Int:
		return Uint(a.Uint(i)), true
	case f.Kind == table.Bool:
		return Bool(a.Bool(i)), true
	case f.Kind == table.Decimal:
		return Parse(table.AppendText(nil, a, i))
	}
	return Number{}, false
}

// IsInexact reports whether the number is an integer that a float64 may round.
func (n Number) IsInexact() bool { return !n.IsFloat && n.Magnitude > 1<<53 }

// IsNaN reports whether it is NaN.
func (n Number) IsNaN() bool { return n.IsFloat && math.IsNaN(n.Value) }

// IsZero reports whether it is zero, of either sign.
func (n Number) IsZero() bool { return n.Magnitude == 0 && n.Value == 0 }

// Whole returns the number as an integer, if it is one.
func (n Number) Whole() (Number, bool) {
	if !n.IsFloat {
		return n, true
	}
	size := math.Abs(n.Value)
	if size != math.Trunc(size) || size >= 1<<64 {
		return n, false
	}
	return Number{Negative: n.Value < 0, Magnitude: uint64(size)}, true
}

// Float64 rounds the number.
func (n Number) Float64() float64 { return toFloat[float64](n) }

func toFloat[F float32 | float64](n Number) F {
	switch {
	case n.IsFloat:
		return F(n.Value)
	case n.Negative:
		return -F(n.Magnitude)
	default:
		return F(n.Magnitude)
	}
}

// AppendText appends the shortest text that reads back as the same number.
func (n Number) AppendText(dst []byte) []byte {
	if n.IsFloat {
		return strconv.AppendFloat(dst, n.Value, 'g', -1, 64)
	}
	if n.Negative {
		dst = append(dst, '-')
	}
	return strconv.AppendUint(dst, n.Magnitude, 10)
}

func (n Number) String() string { return string(n.AppendText(nil)) }

package number

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// Decimal is a number such as -12.5, as it was found at the start of a text.
type Decimal struct {
	Value float64
	// Length is in bytes. It is 0 unless the number starts with a digit or a minus, and has few enough digits.
	Length int
	// Whole and Fraction count the digits before and after the point.
	Whole, Fraction int
}

// maxDigits cannot overflow 64 bits.
const maxDigits = 19

var powersOfTen = [maxDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// signs spare a branch that is guessed wrong for half of all numbers.
var signs = [2]float64{1, -1}

// ScanDecimal may stop before more of the number, such as an exponent.
func ScanDecimal(text []byte) (d Decimal) {
	minus := 0
	if len(text) > 0 {
		minus = oneIf(text[0] == '-')
	}
	digits, end := appendDigits(0, text, minus)
	d.Whole = end - minus
	count := d.Whole
	if count == 1 && digits == 0 {
		count = 0
	}
	if end+1 < len(text) && text[end] == '.' && text[end+1]-'0' <= 9 {
		start := end + 1
		digits, end = appendDigits(digits, text, start)
		d.Fraction = end - start
	}
	if d.Whole > 0 && count+d.Fraction <= maxDigits {
		d.Length = end
		d.Value = signs[minus] * divide(digits, powersOfTen[d.Fraction])
	}
	return d
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func appendDigits(digits uint64, text []byte, at int) (_ uint64, end int) {
	for ; at+8 <= len(text); at += 8 {
		eight, areDigits := eightDigits(binary.LittleEndian.Uint64(text[at:]))
		if !areDigits {
			break
		}
		digits = 1e8*digits + eight
	}
	for ; uint(at) < uint(len(text)) && text[at]-'0' <= 9; at++ {
		digits = 10*digits + uint64(text[at]-'0')
	}
	return digits, at
}

// eightDigits reads them all at once, the first from the lowest byte.
func eightDigits(text uint64) (value uint64, areDigits bool) {
	const each = 0x0101010101010101
	value = text - '0'*each
	// A byte below 0 borrows, and one above 9 reaches the top bit.
	areDigits = (value|(value+(0x80-10)*each))&(0x80*each) == 0
	value = (10*value + value>>8) & 0x00FF00FF00FF00FF
	value = (100*value + value>>16) & 0x0000FFFF0000FFFF
	return (10000*value + value>>32) & 0xFFFFFFFF, areDigits
}

// divide rounds once, and so as strconv does.
func divide(digits, power uint64) float64 {
	if digits <= 1<<53 {
		// Both are floats with no rounding.
		return float64(int64(digits)) / float64(power)
	}
	// The quotient is taken to 62 bits or more, of which the last says whether there is a rest.
	digitsShift, powerShift := bits.LeadingZeros64(digits), bits.LeadingZeros64(power)
	digits <<= digitsShift
	quotient, rest := bits.Div64(digits>>2, digits<<62, power<<powerShift)
	quotient |= uint64(oneIf(rest > 0))
	const bias = 1023
	scale := math.Float64frombits(uint64(bias+powerShift-digitsShift-62) << 52)
	return float64(int64(quotient)) * scale
}

// ParsePlain reads what programs write, such as -1.5 or 2e-7. It reports false for all else, which
// Parse may still read.
func ParsePlain(text []byte) (float64, bool) {
	if d := ScanDecimal(text); d.Length == len(text) || d.Whole == 0 {
		return d.Value, d.Length > 0
	}
	value, err := strconv.ParseFloat(string(text), 64)
	isSpellingOfGo := bytes.ContainsAny(text, "_xX")
	return value, err == nil && !isSpellingOfGo
}

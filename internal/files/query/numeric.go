package query

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/volley-inference/volley/internal/table"
)

// The signs of a numeric.
const negative, notANumber, infinity, minusInfinity = 0x4000, 0xC000, 0xD000, 0xF000

// numericType is a decimal if the column declares a precision that one can hold, and else a float.
func numericType(modifier int32) (*table.Field, decoder) {
	const header, maxPrecision = 4, 38
	precision, scale := int(modifier-header)>>16, int(modifier-header)&0xFFFF
	if modifier < header || precision > maxPrecision || scale > precision {
		return table.NewNumber("", table.Float, 8), decodeAsFloat
	}
	decimal := &table.Field{Kind: table.Decimal, Width: 16, Precision: precision, Scale: scale, Nullable: true}
	return decimal, decodeDecimal
}

// digitsOf reads a numeric, which is its digits times ten to the exponent. The server sends four in each word.
func digitsOf(digits, value []byte) (_ []byte, exponent int, sign uint16) {
	words, weight := int(be.Uint16(value)), int(int16(be.Uint16(value[2:])))
	digits = append(digits, '0')
	for i := range words {
		word := be.Uint16(value[8+2*i:])
		digits = append(digits, byte('0'+word/1000), byte('0'+word/100%10), byte('0'+word/10%10), byte('0'+word%10))
	}
	return digits, 4 * (weight + 1 - words), be.Uint16(value[4:])
}

func decodeDecimal(to *table.Array, value []byte) error {
	var room [48]byte
	digits, exponent, sign := digitsOf(room[:0], value)
	if sign == notANumber {
		to.AppendNulls(1)
		return nil
	}
	var high, low uint64
	// What lies beyond the scale is zeros, and so is what lies beyond the digits.
	for i := range len(digits) + exponent + to.Field.Scale {
		var digit, carry, over uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		over, low = bits.Mul64(low, 10)
		low, carry = bits.Add64(low, digit, 0)
		high = 10*high + over + carry
	}
	if sign == negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high, _ = bits.Sub64(0, high, borrow)
	}
	to.AppendFixed(le.AppendUint64(le.AppendUint64(room[:0], low), high))
	return nil
}

var specialFloats = map[uint16]float64{notANumber: math.NaN(), infinity: math.Inf(1), minusInfinity: math.Inf(-1)}

// decodeAsFloat refuses to round a whole number, which may be an id.
func decodeAsFloat(to *table.Array, value []byte) error {
	var room [48]byte
	digits, exponent, sign := digitsOf(room[:0], value)
	if sign >= notANumber {
		to.AppendWord(math.Float64bits(specialFloats[sign]))
		return nil
	}
	number, err := strconv.ParseFloat(string(strconv.AppendInt(append(digits, 'e'), int64(exponent), 10)), 64)
	if hasFraction := be.Uint16(value[6:]) > 0; err != nil || number >= 1<<53 && !hasFraction {
		whole := strings.TrimLeft(string(digits), "0") + strings.Repeat("0", max(0, exponent))
		if strconv.FormatFloat(number, 'f', 0, 64) != whole {
			return fmt.Errorf("a float would round %.40s; select COLUMN::numeric(38), ::text or ::float8", whole)
		}
	}
	if sign == negative {
		number = -number
	}
	to.AppendWord(math.Float64bits(number))
	return nil
}

package number

import (
	"bytes"
	"strconv"
)

// Integers up to maxExact and these powers are floats with no rounding, so one division
// rounds their quotient as strconv does.
const maxExact = 1 << 53

var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// ParsePlain is the quick way to read what programs write, such as -1.5 or 2e-7. It
// reports false for all else, which Parse may still read.
func ParsePlain(text []byte) (float64, bool) {
	if len(text) == 0 {
		return 0, false
	}
	minus := boolToInt(text[0] == '-')
	digits := text[minus:]
	var whole uint64
	point := -1
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			whole = 10*whole + uint64(c-'0')
		case c == '.' && point < 0:
			point = i
		case (c == 'e' || c == 'E') && i > 0:
			return parseLong(text)
		default:
			return 0, false
		}
	}
	count, decimals := len(digits), 0
	if point >= 0 {
		count--
		decimals = count - point
	}
	if count == 0 || count >= len(powersOfTen) || whole > maxExact {
		return parseLong(text)
	}
	value := float64(int64(whole)) / powersOfTen[decimals]
	return signs[minus] * value, true
}

// signs spare a branch that is guessed wrong for half of all numbers.
var signs = [2]float64{1, -1}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func parseLong(text []byte) (float64, bool) {
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil && bytes.IndexByte(text, '_') < 0
}

package expr

import (
	"errors"
	"math"
	"math/bits"
)

var (
	errOverflow = errors.New("the result does not fit an integer of 64 bits")
	errByZero   = errors.New("it divides an integer by zero")
)

func overflowIf(overflows bool) error {
	if overflows {
		return errOverflow
	}
	return nil
}

func onIntegers(f func(a, b int64) (int64, error)) overload {
	return binary(integers, integers, integers, f)
}

func onDoubles(f func(a, b float64) (float64, error)) overload {
	return binary(doubles, doubles, doubles, f)
}

func onDouble(f func(float64) float64) overload { return unary(doubles, doubles, sure(f)) }

var (
	divide = onDoubles(func(a, b float64) (float64, error) { return a / b, nil })
	power  = onDoubles(func(a, b float64) (float64, error) { return math.Pow(a, b), nil })
)

var numberFunctions = map[string][]overload{
	"+": {onIntegers(add), onDoubles(func(a, b float64) (float64, error) { return a + b, nil })},
	"-": {
		onIntegers(subtract), onDoubles(func(a, b float64) (float64, error) { return a - b, nil }),
		unary(integers, integers, func(a int64) (int64, error) { return subtract(0, a) }),
		onDouble(func(a float64) float64 { return -a }),
	},
	"*":  {onIntegers(multiply), onDoubles(func(a, b float64) (float64, error) { return a * b, nil })},
	"/":  {divide},
	"//": {onIntegers(quotient)},
	"%":  {onIntegers(remainder), onDoubles(func(a, b float64) (float64, error) { return math.Mod(a, b), nil })},
	"abs": {
		unary(integers, integers, func(a int64) (int64, error) { return max(a, -a), overflowIf(a == math.MinInt64) }),
		onDouble(math.Abs),
	},
	"round": {
		unary(integers, integers, same), onDouble(math.Round),
		onIntegers(roundInteger), binary(doubles, integers, doubles, roundDouble),
	},
	"floor": {onDouble(math.Floor)},
	"ceil":  {onDouble(math.Ceil)},
	"ln":    {onDouble(ln)},
	"log10": {onDouble(log10)},
	"exp":   {onDouble(math.Exp)},
	"sqrt":  {onDouble(math.Sqrt)},
	"pow":   {power},
	"power": {power},
}

func add(a, b int64) (int64, error) { return a + b, overflowIf(a+b > a != (b > 0)) }

func subtract(a, b int64) (int64, error) { return a - b, overflowIf(a-b < a != (b > 0)) }

func multiply(a, b int64) (int64, error) {
	high, _ := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return a * b, overflowIf(signedHigh != a*b>>63)
}

func quotient(a, b int64) (int64, error) {
	if b == 0 {
		return 0, errByZero
	}
	return a / b, overflowIf(a == math.MinInt64 && b == -1)
}

func remainder(a, b int64) (int64, error) {
	times, err := quotient(a, b)
	return a - times*b, err
}

// ln scales first, as math.Log is wrong for the least numbers on amd64.
func ln(a float64) float64 {
	const shift = 100
	if a > 0 && a < 1e-300 {
		return math.Log(math.Ldexp(a, shift)) - shift*math.Ln2
	}
	return math.Log(a)
}

// log10 is whole for a power of ten, so that its floor is right.
func log10(a float64) float64 {
	exponent := ln(a) / math.Ln10
	if whole := math.Round(exponent); math.Abs(whole) < 308 && math.Pow10(int(whole)) == a {
		return whole
	}
	return exponent
}

func roundInteger(a, digits int64) (int64, error) {
	const mostDigits = 18
	if digits >= 0 {
		return a, nil
	} else if digits < -mostDigits {
		return 0, nil
	}
	unit := int64(math.Pow10(int(-digits)))
	return multiply(a/unit+a%unit*2/unit, unit)
}

func roundDouble(a float64, digits int64) (float64, error) {
	scale := math.Pow10(int(min(max(digits, -digits), 400)))
	rounded, otherwise := math.Round(a*scale)/scale, a
	if digits < 0 {
		rounded, otherwise = math.Round(a/scale)*scale, 0
	}
	if math.IsNaN(rounded) || math.IsInf(rounded, 0) {
		return otherwise, nil
	}
	return rounded, nil
}

// CompareDoubles has NaN equal to itself, and above all else.
func CompareDoubles(a, b float64) int {
	// This has no branch, which data would make hard to predict.
	return int(truth(a > b) - truth(a < b) + truth(math.IsNaN(a)) - truth(math.IsNaN(b)))
}

package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

var typesByName = map[string]Type{
	"boolean": Boolean, "bool": Boolean, "bigint": Integer, "integer": Integer, "int": Integer, "double": Double,
	"varchar": Text, "text": Text, "timestamptz": Moment, "timestamp": Clock, "date": Date,
}

// implicit are the conversions that need no CAST. The cheapest way to fit a function is taken.
var implicit = []struct {
	cost int
	overload
}{
	{1, unary(integers, doubles, sure(func(a int64) float64 { return float64(a) }))},
	{1, unary(clocks, moments, same)},
	{1, unary(dates, moments, same)},
	{1, unary(dates, clocks, same)},
	{2, unary(untyped, doubles, looseToDouble)},
	{2, unary(untyped, texts, sure(loose.text))},
	{2, unary(untyped, booleans, looseToBoolean)},
	{2, unary(untyped, moments, looseToTime)},
	{3, unary(untyped, clocks, looseToTime)},
	{lastResort, unary(untyped, integers, looseToInteger)},
}

// lastResort keeps 1 and 1.5 in one column of JSON from being read as two types.
const lastResort = 10

func exactInteger(a float64) (int64, error) {
	if a != math.Trunc(a) || math.Abs(a) >= 1<<53 {
		return 0, fmt.Errorf("%v is not an exact integer", a)
	}
	return int64(a), nil
}

func toDate(micros int64, err error) (int64, error) { return floorDiv(micros, day) * day, err }

// explicit are those of CAST, which come before the implicit.
var explicit = []overload{
	unary(booleans, integers, same),
	unary(booleans, doubles, sure(func(a int64) float64 { return float64(a) })),
	unary(booleans, texts, sure(func(a int64) []byte { return strconv.AppendBool(nil, a != 0) })),
	unary(integers, booleans, sure(func(a int64) int64 { return truth(a != 0) })),
	unary(integers, texts, sure(func(a int64) []byte { return strconv.AppendInt(nil, a, 10) })),
	unary(doubles, booleans, sure(func(a float64) int64 { return truth(a != 0) })),
	unary(doubles, integers, func(a float64) (int64, error) { return wholeToInteger(math.RoundToEven(a)) }),
	unary(doubles, texts, sure(formatDouble)),
	unary(texts, booleans, parseBoolean),
	unary(texts, integers, textToInteger),
	unary(texts, doubles, func(text []byte) (float64, error) {
		n, err := parseNumber(text)
		return n.Float64(), err
	}),
	unary(texts, moments, parseTime),
	unary(texts, clocks, parseTime),
	unary(texts, dates, func(text []byte) (int64, error) { return toDate(parseTime(text)) }),
	unary(moments, clocks, same),
	unary(moments, dates, func(micros int64) (int64, error) { return toDate(micros, nil) }),
	unary(moments, texts, formatTime("2006-01-02 15:04:05.999999+00")),
	unary(clocks, dates, func(micros int64) (int64, error) { return toDate(micros, nil) }),
	unary(clocks, texts, formatTime("2006-01-02 15:04:05.999999")),
	unary(dates, texts, formatTime("2006-01-02")),
	unary(untyped, dates, func(v loose) (int64, error) { return toDate(looseToTime(v)) }),
	unary(untyped, doubles, func(v loose) (float64, error) {
		n, err := v.number()
		return n.Float64(), err
	}),
	unary(untyped, integers, func(v loose) (int64, error) {
		if v.isString() {
			return textToInteger(v.text())
		}
		n, err := v.number()
		if err != nil {
			return 0, err
		}
		return rounded(n, math.RoundToEven)
	}),
	unary(others, texts, sure(func(v loose) []byte { return table.AppendText(nil, v.Array, v.at) })),
}

var errNot32 = errors.New("the value does not fit an INTEGER; CAST it AS BIGINT")

var within32Bits = unary(integers, integers, func(a int64) (int64, error) {
	if a != int64(int32(a)) {
		return 0, errNot32
	}
	return a, nil
})

func wholeToInteger(whole float64) (int64, error) {
	return int64(whole), overflowIf(!(-(1<<63) <= whole && whole < 1<<63))
}

func rounded(n number.Number, round func(float64) float64) (int64, error) {
	if n.IsFloat {
		return wholeToInteger(round(n.Value))
	}
	return toInteger(n)
}

func parseNumber(text []byte) (number.Number, error) {
	n, isNumber := number.Parse(bytes.TrimSpace(text))
	if !isNumber || isBooleanWord(text) {
		return n, fmt.Errorf("%s is not a number", errtext.Quote(text))
	}
	return n, nil
}

// isBooleanWord takes what number.Parse has read, which only for true and false has these letters.
func isBooleanWord(text []byte) bool { return bytes.ContainsAny(text, "uUsS") }

func textToInteger(text []byte) (int64, error) {
	n, err := parseNumber(text)
	if err != nil {
		return 0, err
	}
	return rounded(n, math.Round)
}

func formatDouble(value float64) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return bytes.TrimPrefix(bytes.ToLower(strconv.AppendFloat(nil, value, 'g', -1, 64)), []byte("+"))
	}
	return table.AppendPythonFloat(nil, value)
}

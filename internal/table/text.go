package table

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
)

var unitsPerSecond = [...]int64{1, 1e3, 1e6, 1e9}

// AppendText appends value i as a table cell: nothing for a null, ISO 8601 for
// times, base64 for binary, and JSON for what is nested.
func AppendText(dst []byte, a *Array, i int) []byte {
	a, i = a.At(i)
	if a == nil {
		return dst
	}
	switch f := a.Field; {
	case f.Is(RawJSON) && a.Bytes(i)[0] == '"':
		return append(dst, gjson.ParseBytes(a.Bytes(i)).Str...)
	case f.IsText():
		return append(dst, a.Bytes(i)...)
	case f.Kind == FixedBinary && f.Width == 16 && f.Meta("ARROW:extension:name") == "arrow.uuid":
		return AppendUUID(dst, a.Bytes(i))
	case f.IsBinary():
		return base64.StdEncoding.AppendEncode(dst, a.Bytes(i))
	case f.Kind == Bool:
		return strconv.AppendBool(dst, a.Bool(i))
	case f.Kind == Int && f.Signed:
		return strconv.AppendInt(dst, a.Int(i), 10)
	case f.Kind == Int:
		return strconv.AppendUint(dst, a.Uint(i), 10)
	case f.Kind == Float:
		return appendFloat(dst, a.Float(i), max(32, 8*f.Width))
	case f.Kind == Decimal:
		return appendDecimal(dst, a.Bytes(i), f.Scale)
	case f.Layout() == LayoutFixed:
		return appendTemporal(dst, a, i)
	default:
		return AppendJSON(dst, a, i)
	}
}

// AppendUUID spells 16 bytes as one.
func AppendUUID(dst, value []byte) []byte {
	id := hex.EncodeToString(value)
	return fmt.Appendf(dst, "%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
}

// AppendJSON appends value i as JSON. NaN and infinities, which JSON lacks,
// are the strings "NaN", "+Inf" and "-Inf". A map is an object.
func AppendJSON(dst []byte, a *Array, i int) []byte { return jsonStyle{}.append(dst, a, i) }

// AppendPythonJSON is AppendJSON for Python's reader, which takes NaN and
// Infinity bare, and reads every float as 64 bits.
func AppendPythonJSON(dst []byte, a *Array, i int) []byte {
	return jsonStyle{python: true}.append(dst, a, i)
}

// AppendServedJSON is AppendJSON for a model's server. NaN is a null, every float has 64 bits, and an
// infinity is a number that overflows them.
func AppendServedJSON(dst []byte, a *Array, i int) []byte {
	return jsonStyle{served: true}.append(dst, a, i)
}

// AppendJSONObject appends row i of the columns as a JSON object.
func AppendJSONObject(dst []byte, columns []Array, i int) []byte {
	return jsonStyle{}.appendObject(dst, columns, i)
}

// AppendTensorFlowJSON is AppendJSON as TensorFlow Serving reads it. Bytes are an object, and it has no
// null: a missing number is a bare NaN.
func AppendTensorFlowJSON(dst []byte, a *Array, i int) []byte {
	return jsonStyle{python: true, tensorFlow: true}.append(dst, a, i)
}

type jsonStyle struct{ python, served, tensorFlow bool }

func (s jsonStyle) append(dst []byte, a *Array, i int) []byte {
	own := a.Field
	a, i = a.At(i)
	if a == nil && s.tensorFlow && mayBeNumber(own.Decoded()) {
		return append(dst, "NaN"...)
	} else if a == nil {
		return append(dst, "null"...)
	}
	switch f := a.Field; {
	case f.IsBinary() && s.tensorFlow:
		return fmt.Appendf(dst, `{"b64":"%s"}`, base64.StdEncoding.EncodeToString(a.Bytes(i)))
	case f.Is(RawJSON) && s.served:
		return laxjson.AppendServed(dst, a.Bytes(i))
	case f.Is(RawJSON):
		return append(dst, a.Bytes(i)...)
	case f.Kind == Struct:
		return s.appendObject(dst, a.Children, i)
	case f.Kind == Map:
		from, to := a.Items(i)
		entries := a.Children[0].Children
		return appendJoined(dst, "{}", from, to, func(dst []byte, j int) []byte {
			return s.append(append(AppendJSONString(dst, AppendText(nil, &entries[0], j)), ':'), &entries[1], j)
		})
	case f.IsList():
		from, to := a.Items(i)
		return appendJoined(dst, "[]", from, to, func(dst []byte, j int) []byte {
			return s.append(dst, &a.Children[0], j)
		})
	case f.Kind == Float && s.served:
		return appendServedFloat(dst, a.Float(i))
	case f.Kind == Float && s.python:
		return AppendPythonFloat(dst, a.Float(i))
	case f.Kind == Bool, f.Kind == Int, f.Kind == Decimal, f.Kind == Float && math.Abs(a.Float(i)) <= math.MaxFloat64:
		return AppendText(dst, a, i)
	case f.IsJSON() && json.Valid(a.Bytes(i)) && !bytes.ContainsFunc(a.Bytes(i), needsEscape):
		return append(dst, a.Bytes(i)...)
	case f.IsText():
		return AppendJSONString(dst, a.Bytes(i))
	default:
		return AppendJSONString(dst, AppendText(nil, a, i))
	}
}

func needsEscape(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError }

func mayBeNumber(f *Field) bool {
	return f.Kind == Float || f.Kind == Int || f.Kind == Decimal || f.Kind == Null || f.Is(RawJSON)
}

// appendObject leaves out the keys that an event did not have.
func (s jsonStyle) appendObject(dst []byte, columns []Array, i int) []byte {
	dst = append(dst, '{')
	for c := range columns {
		switch column := &columns[c]; {
		case column.Field.Is(FromJSON) && column.IsAbsent(i):
		case !column.Field.Is(Objects):
			dst = append(AppendJSONString(dst, []byte(column.Field.Name)), ':')
			dst = append(s.append(dst, column, i), ',')
		case len(column.Bytes(i)) > len("{}"):
			object := column.Bytes(i)
			dst = append(append(dst, object[1:len(object)-1]...), ',')
		}
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}')
}

// AppendPythonFloat appends a number that Python's JSON reader makes a float of.
func AppendPythonFloat(dst []byte, value float64) []byte {
	switch {
	case math.IsInf(value, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(value, -1):
		return append(dst, "-Infinity"...)
	}
	return appendFloat(dst, value, 64)
}

func appendServedFloat(dst []byte, value float64) []byte {
	switch {
	case math.IsNaN(value):
		return append(dst, "null"...)
	case math.IsInf(value, 1):
		return append(dst, "1e999"...)
	case math.IsInf(value, -1):
		return append(dst, "-1e999"...)
	}
	return appendFloat(dst, value, 64)
}

func appendJoined(dst []byte, brackets string, from, to int, appendItem func([]byte, int) []byte) []byte {
	dst = append(dst, brackets[0])
	for i := from; i < to; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, i)
	}
	return append(dst, brackets[1])
}

// AppendJSONString escapes more control characters than JSON asks for, so that
// no text can steer a terminal.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	plain := 0
	for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' && text[plain] != '"' && text[plain] != '\\' {
		plain++
	}
	dst = append(dst, text[:plain]...)
	for _, r := range string(text[plain:]) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case unicode.IsControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// appendFloat keeps a whole number a float for whoever reads it back.
func appendFloat(dst []byte, value float64, bits int) []byte {
	if size := math.Abs(value); size != 0 && !(1e-4 <= size && size < 1e16) {
		return strconv.AppendFloat(dst, value, 'g', -1, bits)
	}
	dst = strconv.AppendFloat(dst, value, 'f', -1, bits)
	if value == math.Trunc(value) {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendDecimal(dst, littleEndian []byte, scale int) []byte {
	bigEndian := slices.Clone(littleEndian)
	slices.Reverse(bigEndian)
	value := new(big.Int).SetBytes(bigEndian)
	if bigEndian[0] >= 0x80 {
		dst = append(dst, '-')
		value.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))), value)
	}
	if scale <= 0 {
		return value.Mul(value, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(-scale)), nil)).Append(dst, 10)
	}
	digits := value.String()
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

func appendTemporal(dst []byte, a *Array, i int) []byte {
	f := a.Field
	switch f.Kind {
	case Interval:
		return appendInterval(dst, a.Bytes(i))
	case Duration:
		return appendSeconds(append(dst, "PT"...), a.Int(i), f.Unit)
	}
	switch moment := a.Time(i); {
	case f.Kind == Date:
		return moment.AppendFormat(dst, time.DateOnly)
	case f.Kind == Time:
		return moment.AppendFormat(dst, "15:04:05.999999999")
	case f.Zone == "":
		return moment.AppendFormat(dst, "2006-01-02T15:04:05.999999999")
	default:
		return moment.AppendFormat(dst, time.RFC3339Nano)
	}
}

// Time returns a date, time or timestamp, in UTC.
func (a *Array) Time(i int) time.Time {
	switch {
	case a.Field.Kind == Date && a.Field.Width == 4:
		return time.Unix(a.Int(i)*24*60*60, 0).UTC()
	case a.Field.Kind == Date:
		return time.UnixMilli(a.Int(i)).UTC()
	}
	perSecond := unitsPerSecond[a.Field.Unit]
	return time.Unix(a.Int(i)/perSecond, a.Int(i)%perSecond*(1e9/perSecond)).UTC()
}

// HasZone reports whether a timestamp is a moment, and not a time on some wall clock.
func (f *Field) HasZone() bool { return f.Zone != "" }

func appendSeconds(dst []byte, count int64, unit int) []byte {
	return append(appendDecimal(dst, le.AppendUint64(nil, uint64(count)), 3*unit), 'S')
}

func appendInterval(dst, value []byte) []byte {
	const milliseconds, nanoseconds = 1, 3
	first := SignedAt(value, 4, 0)
	switch len(value) {
	case 4:
		return fmt.Appendf(dst, "P%dM", first)
	case 8:
		return appendSeconds(fmt.Appendf(dst, "P%dDT", first), SignedAt(value, 4, 1), milliseconds)
	default:
		return appendSeconds(fmt.Appendf(dst, "P%dM%dDT", first, SignedAt(value, 4, 1)), SignedAt(value, 8, 1),
			nanoseconds)
	}
}

// Cost is roughly the bytes of value i as text. It stops counting once past the
// limit, since a few bytes of views or null lists can stand for a huge value.
func (a *Array) Cost(i, limit int) int {
	const least = 4
	a, i = a.At(i)
	if a == nil {
		return least
	}
	cost := least
	switch f := a.Field; {
	case f.Kind == Struct:
		for c := 0; c < len(a.Children) && cost <= limit; c++ {
			cost += len(f.Children[c].Name) + a.Children[c].Cost(i, limit-cost)
		}
	case f.Kind == Map || f.IsList():
		for item, end := a.Items(i); item < end && cost <= limit; item++ {
			cost += a.Children[0].Cost(item, limit-cost)
		}
	case f.Kind != Bool:
		cost += len(a.Bytes(i))
	}
	return cost
}

package expr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// This file reads an Untyped value as the type that is asked for.

func (v loose) isJSON() bool { return v.Field.Is(table.RawJSON) }

// text has no quotes.
func (v loose) text() []byte {
	raw := v.Bytes(v.at)
	switch {
	case !v.isJSON() || raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	return table.AppendText(nil, v.Array, v.at)
}

// isString holds for a value that says so itself, as no cell does.
func (v loose) isString() bool {
	if v.isJSON() {
		return v.Bytes(v.at)[0] == '"'
	}
	return !cells.Untyped(v.Field)
}

func (v loose) number() (n number.Number, err error) {
	text := v.text()
	if len(v.Field.Metadata) > 0 && cells.Untyped(v.Field) {
		text, err = cells.Number(text, cells.SpellingOf(v.Field).Decimal)
	}
	n, isNumber := number.Parse(bytes.TrimSpace(text))
	switch {
	case err != nil:
		return n, err
	case isNumber && (!v.isString() || !isBooleanWord(text)):
		return n, nil
	case v.isGap():
		return n, errNull
	}
	return n, fmt.Errorf("%s is not a number", errtext.Quote(text))
}

// isGap holds for a cell such as NA, which is a word only where a text is asked for.
func (v loose) isGap() bool { return cells.Untyped(v.Field) && cells.IsMissingNumber(v.text()) }

func looseToDouble(v loose) (float64, error) {
	// Three digits after a point may be thousands.
	raw := v.Bytes(v.at)
	if d := number.ScanDecimal(raw); d.Length == len(raw) && 0 < d.Length && d.Length <= 15 {
		if v.isJSON() || d.Fraction != 3 {
			return d.Value, nil
		}
	}
	n, err := v.number()
	if err == nil && n.IsInexact() && !bytes.ContainsRune(raw, '.') {
		return 0, fmt.Errorf("%s is too long to be exact as a number; CAST it AS BIGINT, or AS DOUBLE", n)
	}
	return n.Float64(), err
}

func looseToInteger(v loose) (int64, error) {
	n, err := v.number()
	whole, isWhole := n.Whole()
	if err == nil && !isWhole {
		return 0, fmt.Errorf("%s is not an integer", n)
	}
	integer, tooLarge := toInteger(whole)
	return integer, cmp.Or(err, tooLarge)
}

func toInteger(n number.Number) (int64, error) {
	if n.Negative {
		return -int64(n.Magnitude), overflowIf(n.Magnitude > 1<<63)
	}
	return int64(n.Magnitude), overflowIf(n.Magnitude > math.MaxInt64)
}

func looseToBoolean(v loose) (int64, error) {
	if v.isGap() {
		return 0, errNull
	}
	return parseBoolean(v.text())
}

func parseBoolean(text []byte) (int64, error) {
	switch strings.ToLower(string(text)) {
	case "true", "t", "yes", "y", "1":
		return 1, nil
	case "false", "f", "no", "n", "0":
		return 0, nil
	}
	return 0, fmt.Errorf("%s is not true or false", errtext.Quote(text))
}

func looseToTime(v loose) (int64, error) {
	micros, err := parseTime(v.text())
	if err != nil && v.isGap() {
		return 0, errNull
	}
	return micros, err
}

// compareLoose is for two values of which neither asks a type. They are numbers or times if both can be.
func compareLoose(a, b loose) int {
	mayBeNumber := func(v loose) bool { return !v.isString() && !cells.HasLeadingZero(v.text()) }
	x, y := a.text(), b.text()
	if mayBeNumber(a) && mayBeNumber(b) {
		m, errA := a.number()
		n, errB := b.number()
		if errA == nil && errB == nil {
			return compareNumbers(m, n)
		}
	}
	if len(x) >= len("2026-01-31") && x[4] == '-' {
		s, errA := parseTime(x)
		t, errB := parseTime(y)
		if errA == nil && errB == nil {
			return cmp.Compare(s, t)
		}
	}
	return bytes.Compare(x, y)
}

func compareNumbers(a, b number.Number) int {
	x, errA := toInteger(a)
	y, errB := toInteger(b)
	if a.IsFloat || b.IsFloat || errA != nil || errB != nil {
		return CompareDoubles(a.Float64(), b.Float64())
	}
	return cmp.Compare(x, y)
}

var (
	jsonItem   = table.NewRawJSON("", table.FromJSON)
	errNotList = errors.New("it takes an item of something that is no list")
)

// itemOf counts from 1, or from the end if the index is negative. It is null beyond the list.
func itemOf(list loose, index int64) (loose, error) {
	if list.Field.IsList() {
		from, to := list.Items(list.at)
		if at, isThere := placeOf(index, to-from); isThere {
			return looseAt(&list.Children[0], from+at)
		}
		return loose{}, errNull
	}
	parsed, isValid := laxjson.Parse(list.text())
	if !isValid || !parsed.IsArray() {
		return loose{}, errNotList
	}
	items := parsed.Array()
	at, isThere := placeOf(index, len(items))
	if !isThere || items[at].Raw == "null" {
		return loose{}, errNull
	}
	item := &table.Array{}
	item.Reset(jsonItem)
	item.AppendBytes([]byte(laxjson.Raw(items[at])))
	return loose{item, 0}, nil
}

func placeOf(index int64, length int) (at int, isThere bool) {
	if index < 0 {
		index += int64(length) + 1
	}
	return int(index - 1), 1 <= index && index <= int64(length)
}

// looseAt finds a value behind a dictionary. Only an empty cell, or PostgreSQL's \N, is always a null.
func looseAt(column *table.Array, row int) (loose, error) {
	a, i := column.At(row)
	if a == nil {
		return loose{}, errNull
	}
	if a.Field.IsText() && len(a.Bytes(i)) <= len(`\N`) && cells.Untyped(a.Field) {
		if cell := string(a.Bytes(i)); cell == "" || cell == `\N` {
			return loose{}, errNull
		}
	}
	return loose{a, i}, nil
}

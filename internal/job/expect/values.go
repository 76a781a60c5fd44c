package expect

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
)

// value is one item of a score.
type value struct {
	text string
	// number is NaN for other text.
	number float64
}

// valuesOf flattens a list. It is empty for a null.
func valuesOf(column *table.Array, row int) (values []value) {
	a, i := column.At(row)
	switch {
	case a == nil:
		return nil
	case a.Field.IsList():
		from, to := a.Items(i)
		for item := from; item < to; item++ {
			values = append(values, valuesOf(&a.Children[0], item)...)
		}
		return values
	case cells.Untyped(a.Field):
		return valuesInCell(a.Bytes(i), cells.SpellingOf(a.Field).Decimal)
	}
	n, isNumber := number.At(a, i)
	if !isNumber {
		return []value{parse(table.AppendText(nil, a, i), cells.Point)}
	}
	if n.IsNaN() {
		return nil
	}
	return []value{{string(table.AppendText(nil, a, i)), n.Float64()}}
}

// valuesInCell reads a list as JSON or NumPy writes it.
func valuesInCell(cell []byte, decimal string) (values []value) {
	if len(cell) == 0 {
		return nil
	}
	if cell[0] != '[' {
		return []value{parse(cell, decimal)}
	}
	if list, isJSON := laxjson.Parse(cell); isJSON && list.Get("0").Type == gjson.String {
		for _, item := range list.Array() {
			values = append(values, parse([]byte(item.Str), cells.Point))
		}
		return values
	}
	for item := range bytes.FieldsFuncSeq(cell, func(r rune) bool { return strings.ContainsRune("[], \n", r) }) {
		values = append(values, parse(item, cells.Point))
	}
	return values
}

func parse(text []byte, decimal string) value {
	plain, _ := cells.Number(text, decimal)
	if n, isNumber := number.Parse(plain); isNumber {
		return value{string(text), n.Float64()}
	}
	return value{string(text), math.NaN()}
}

// compare gives the largest difference, which is infinite between values that are not numbers.
func compare(ours, want []value, tolerance float64) (largest float64, isEqual bool) {
	if len(ours) != len(want) {
		return math.Inf(1), false
	}
	isEqual = true
	for i := range ours {
		if ours[i].text == want[i].text || ours[i].number == want[i].number {
			continue
		}
		difference := math.Abs(ours[i].number - want[i].number)
		if math.IsNaN(difference) || math.IsInf(difference, 0) {
			return math.Inf(1), false
		}
		largest = max(largest, difference)
		isEqual = isEqual && difference <= tolerance*max(1, math.Abs(want[i].number))
	}
	return largest, isEqual
}

func spell(values []value) string {
	var texts []string
	for _, v := range values {
		texts = append(texts, v.text)
	}
	switch len(texts) {
	case 0:
		return "null"
	case 1:
		return fmt.Sprintf("%.120s", texts[0])
	}
	return fmt.Sprintf("[%.120s]", strings.Join(texts, ", "))
}

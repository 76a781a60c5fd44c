package table

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

func texts(values ...string) *Table {
	var a Array
	a.Reset(NewField("a", Utf8))
	for _, value := range values {
		if value == "" {
			a.AppendNulls(1)
		} else {
			a.AppendBytes([]byte(value))
		}
	}
	return New([]*Field{a.Field}, nil, Batch{Rows: len(values), Columns: []Array{a}})
}

func TestTakenRowsAreThoseOfTheRanges(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[a-z]{0,3}`), 2, 40).Draw(t, "values")
		cut := rapid.IntRange(1, len(values)-1).Draw(t, "cut")
		whole := texts(values[:cut]...)
		whole.Batches = append(whole.Batches, texts(values[cut:]...).Batches...)
		var ranges []Range
		var want, got []string
		for row, value := range values {
			if row == 0 || rapid.Bool().Draw(t, "is taken") {
				ranges = AppendRow(ranges, row)
				want = append(want, value)
			}
		}
		taken, err := whole.Take(ranges, 1<<20)
		testkit.Must(t, err)
		for _, batch := range taken.Batches {
			for i := range batch.Rows {
				got = append(got, string(AppendText(nil, &batch.Columns[0], i)))
			}
		}
		testkit.Equal(t, "rows", got, want)
	})
}

func TestACopyPastItsLimitIsRefused(t *testing.T) {
	_, err := texts(strings.Repeat("x", 5000), "y").Take([]Range{{0, 1}}, 1000)
	testkit.Equal(t, "it is refused", err != nil, true)
}

func TestAnyTextBecomesTheSameJSONString(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		var got string
		testkit.Must(t, json.Unmarshal(AppendJSONString(nil, []byte(text)), &got))
		testkit.Equal(t, "text", got, text)
	})
}

package summary

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire"
)

func TestFailuresOfOneKindAreCountedTogether(t *testing.T) {
	var first, second Summary
	first.AddFailure("it has a null", "line 2")
	second.AddFailure("it has a null", "line 9")
	second.AddFailure("it is too long", "line 10")
	before := first.Clone()
	first.Add(&second)
	testkit.Equal(t, "errors", first.Finish(Gates{}, time.Second).Errors, []ErrorCount{{2, "it has a null", "line 2"}, {1, "it is too long", "line 10"}})
	testkit.Equal(t, "the clone's", before.Errors[0].Rows, 1)
}

func TestEveryScoreFallsInOneBinHoweverTheRowsAreCut(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var sum Summary
		parts := rapid.SliceOfN(rapid.SliceOfN(rapid.Float64Range(-1e6, 1e6), 1, 9), 1, 5).Draw(t, "scores")
		for _, part := range parts {
			text, _ := json.Marshal(part)
			scored, err := result.Parse(testkit.Stream(t, testkit.Col("y", arrow.PrimitiveTypes.Float64, string(text)),
				testkit.Col("_error", arrow.BinaryTypes.String, "[null"+strings.Repeat(",null", len(part)-1)+"]")), 0)
			testkit.Must(t, err)
			scored.Schema.Fields[0].Metadata = []table.KeyValue{{Key: wire.OutputKey, Value: "y"}}
			sum.Add(Of(scored, len(part), strconv.Itoa))
		}
		binned := 0
		for _, bin := range sum.Finish(Gates{}, time.Second).Histogram.Bins {
			binned += int(bin.Rows)
		}
		testkit.Equal(t, "rows in bins", binned, len(slices.Concat(parts...)))
	})
}

func TestAnAllowanceIsANumberOrAShare(t *testing.T) {
	for text, want := range map[string]bool{"2": true, "1": false, "1%": true, "0.9%": false} {
		var allowance Allowance
		testkit.Must(t, allowance.Set(text))
		testkit.Equal(t, text, allowance.Allows(&Summary{Rows: 200, Failed: 2}), want)
	}
	testkit.Equal(t, "a negative one is refused", new(Allowance).Set("-1") != nil, true)
}

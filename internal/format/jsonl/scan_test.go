package jsonl

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// The quick scan takes flat rows, and has to read them as the standard library does.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{
		`{"a": 1, "b": "x\"y", "c": null}`, `{"a":-0.5e3,"\u0062":true}`, `{"a": {"b": [1, {}]}}`, `{"a": 01}`,
		`{"a": 1,}`, `{"a": 1} x`, `{"a": 12345678901234567890}`, `{}`, `[1]`, `{"a": "` + "\t" + `"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var row Row
		row.Scan([]byte(`{"a": 1, "b": "x", "c": null}`))
		fault := row.Scan(text)
		var want map[string]json.RawMessage
		err := json.Unmarshal(text, &want)
		isBeyondTheStandard := regexp.MustCompile(`NaN|Inf|\\u[dD]|^\s*null`).Match(text) || !utf8.Valid(text)
		if isBeyondTheStandard || strings.Contains(fault, "nested") {
			return
		}
		testkit.Equal(t, "it is a row", fault == "", err == nil)
		got := map[string]json.RawMessage{}
		for _, m := range row.Members {
			got[string(m.Key)] = m.Value
		}
		if err == nil {
			testkit.Equal(t, "members", got, want)
		}
	})
}

func TestARowIsScannedAlikeAfterAnyOther(t *testing.T) {
	key := rapid.SampledFrom([]string{`"a":`, `"a": `, `"a":  `, `"b":`, `"a,b":`, `"a long name":`, `"a long game":`, `"\u0061":`, `"a"`, "\"\xff\":"})
	value := rapid.SampledFrom([]string{
		`1`, `-0.25`, `0.12345678901234567`, `1234567890123456789`, `1e5`, `01`, `1.`, `null`, `true`, `nul`, `"x"`, `"x,\"a\":1"`, `"1,2"`,
		`"x`, "\"\xff\"", `[1,2]`, `{"a":1,"b":2}`, `1 `, ``, `NaN`,
	})
	member := rapid.Custom(func(t *rapid.T) string { return key.Draw(t, "key") + value.Draw(t, "value") })
	testkit.Property(t, func(t *rapid.T) {
		members := rapid.SliceOfN(member, 1, 8).Draw(t, "members")
		var row Row
		typed := Row{OnlyTypes: true}
		var keys []string
		for range 20 {
			members[rapid.IntRange(0, len(members)-1).Draw(t, "at")] = member.Draw(t, "member")
			text := []byte("{" + strings.Join(members[:rapid.IntRange(0, len(members)).Draw(t, "count")], ",") + "}")
			fault := row.Scan(text)
			// A space in front keeps it from the quick way.
			var want Row
			testkit.Equal(t, "fault", fault, want.Scan(append([]byte(" "), text...)))
			testkit.Equal(t, "members", fmt.Sprint(row.Members), fmt.Sprint(want.Members))
			testkit.Equal(t, "fault without numbers", typed.Scan(text), fault)
			isAlike := func(a, b Member) bool { return a.Type == b.Type }
			testkit.Equal(t, "the types are alike without numbers", slices.EqualFunc(typed.Members, want.Members, isAlike), true)
			before := keys
			keys = nil
			for _, m := range row.Members {
				keys = append(keys, string(m.Key))
			}
			testkit.Equal(t, "other keys pass for the same", row.HasSameKeys && !slices.Equal(keys, before), false)
		}
	})
}

func TestRowsOfAnyShapesAreLearntInAnyParts(t *testing.T) {
	values := []string{`1`, `"x"`, `null`, `[]`, `[1]`, `[[1]]`, `{}`, `{"3": 1}`, `{"k": 1}`, `{"k": [1]}`, `{"k": {}}`}
	testkit.Property(t, func(t *rapid.T) {
		all := newRowShape()
		parts := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(values), 1, 3), 1, 4).Draw(t, "parts")
		for _, part := range parts {
			learnt := newRowShape()
			for _, value := range part {
				var row Row
				row.Scan([]byte(`{"v": ` + value + `}`))
				learnt.learnRow(&row)
			}
			all.merge(learnt)
		}
		column := all.field("", true).Children[0]
		testkit.Equal(t, "values", column.Given, len(slices.Concat(parts...)))
		testkit.Equal(t, "a key of no name", slices.Contains(table.Names(column.Children), ""), false)
	})
}

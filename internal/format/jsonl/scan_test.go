package jsonl

import (
	"encoding/json"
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
				learnt.learnRow(row.Members)
			}
			all.merge(learnt)
		}
		column := all.field("", true).Children[0]
		testkit.Equal(t, "values", column.Given, len(slices.Concat(parts...)))
		testkit.Equal(t, "a key of no name", slices.Contains(table.Names(column.Children), ""), false)
	})
}

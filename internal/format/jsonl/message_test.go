package jsonl

import (
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestEachFormIsSplitIntoItsRows(t *testing.T) {
	for payload, want := range map[string]string{
		`{"a":1}`:                               `{"a":1}`,
		"\ufeff {\"a\":1}\r\n":                  "{\"a\":1}\n",
		"{\n  \"a\": [\n    {\"b\": 1}\n  ]\n}": "{\n  \"a\": [\n    {\"b\": 1}\n  ]\n}",
		"{\"a\":1}\r\n\r\n{\"a\":2}":            "{\"a\":1}\n{\"a\":2}\n",
		"[\n {\"a\":\"],\"} ,\n {}\n]\n":        `[{"a":"],"},{}]`,
		" [ ] ":                                 "[]",
	} {
		form, items, err := Split([]byte(payload), 10)
		testkit.Must(t, err)
		testkit.Equal(t, payload, string(form.Join(items)), want)
	}
}

func TestWhatIsNoMessageIsRefusedWhole(t *testing.T) {
	for payload, want := range map[string]string{
		"":                                       "empty",
		`{"a":1`:                                 "not one whole JSON object",
		`{"a":1}{"a":2}`:                         "not one whole JSON object",
		`[{"a":1}`:                               "does not end",
		`[{"a":1}] x`:                            "more follows",
		`[1,2]`:                                  "not a whole JSON object",
		"{\"a\":\"\xff\"}":                       "not UTF-8",
		"{\n\"a\": [\n{\"x\": 1}\n":              "not a whole JSON object",
		"[" + strings.Repeat("1,", 1<<20) + "1]": "more than 1048576 rows",
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}": "nested more than 64 deep",
	} {
		err := ReadMessage(&table.Table{}, []byte(payload))
		testkit.WantError(t, err, want)
	}
}

package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func newReader() *Reader {
	return &Reader{MaxBytes: 8 << 20, Expected: []Expected{{Name: "x"}, {Name: "s", IsText: true}}}
}

func read(t testkit.Fataler, r *Reader, payload string) *table.Table {
	t.Helper()
	var parsed table.Table
	_, err := r.ReadMessage(&parsed, []byte(payload))
	testkit.Must(t, err)
	return &parsed
}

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
	wide := make([]string, 3000)
	for i := range wide {
		wide[i] = fmt.Sprintf(`{"k%d":1}`, i)
	}
	for payload, want := range map[string]string{
		"":                                  "empty",
		`{"a":1`:                            "not one whole JSON object",
		`{"a":1}{"a":2}`:                    "not one whole JSON object",
		`[{"a":1}`:                          "does not end",
		`[{"a":1}] x`:                       "more follows",
		`[1,2]`:                             "not a whole JSON object",
		"{\"a\":\"\xff\"}":                  "not UTF-8",
		"{\n\"a\": [\n{\"x\": 1}\n":         "not a whole JSON object",
		"[" + strings.Join(wide, ",") + "]": "more than 8 MiB",
		`{"l":[` + strings.Join(wide, ",") + "]}":                         "more than 8 MiB",
		"[" + strings.Repeat("1,", 1<<20) + "1]":                          "more than 1048576 rows",
		`{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}": "nested more than 64 deep",
	} {
		_, err := newReader().ReadMessage(&table.Table{}, []byte(payload))
		testkit.WantError(t, err, want)
	}
}

func TestNullsGapsAndWholeNumbersDoNotChangeTheSchema(t *testing.T) {
	r := newReader()
	first := read(t, r, `{"id":1,"x":0.5,"s":"a"}`).Schema
	for _, payload := range []string{`{"id":2,"x":3}`, `{"s":null,"x":null,"id":1767225600000000}`, `[{"id":3,"s":"\u00e9"},{"id":4}]`} {
		testkit.Equal(t, "the schema of "+payload, read(t, r, payload).Schema == first, true)
	}
}

// describe gives what of a table must not depend on the messages before it.
func describe(t *table.Table) (cells []string) {
	for _, batch := range t.Batches {
		for c, f := range t.Schema.Fields {
			for row := range batch.Rows {
				if column := &batch.Columns[c]; !column.IsAbsent(row) {
					text := string(table.AppendJSON(nil, column, row))
					if f.Name == "x" || f.Name == "s" {
						// Whether a feature is typed or raw may differ, but not its value.
						var value any
						_ = json.Unmarshal([]byte(text), &value)
						text = fmt.Sprint(value)
					}
					cells = append(cells, fmt.Sprint(row, f.Name, text))
				}
			}
		}
	}
	return cells
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"id":1,"x":0.5,"s":"a"}`), []byte(`{"id":1.5,"x":true,"s":7}`))
	f.Add([]byte(`{"id":1.5,"k":"a","x":"1"}`), []byte(`{"id":5,"_error":null,"x":1e3}`))
	f.Add([]byte(`[{"u":{"x":NaN}},{"u":3,"m":{"3":1}},7]`), []byte("{\"l\":[[1],[null]]}\n{bad\n"))
	f.Fuzz(func(t *testing.T, before, payload []byte) {
		used := newReader()
		var reused, fresh table.Table
		_, _ = used.ReadMessage(&reused, before)
		_, usedErr := used.ReadMessage(&reused, payload)
		_, err := newReader().ReadMessage(&fresh, payload)
		testkit.Equal(t, "the error", fmt.Sprint(usedErr), fmt.Sprint(err))
		if err != nil {
			return
		}
		_, items, _ := Split(payload, len(payload))
		for _, parsed := range []*table.Table{&fresh, &reused} {
			for _, column := range parsed.Batches[0].Columns {
				testkit.Equal(t, "rows and damage", fmt.Sprint(column.Len, column.Damage(0)), fmt.Sprint(len(items)))
			}
			for line := range bytes.Lines(AppendBatch(nil, parsed.Batches[0])) {
				testkit.Equal(t, "valid: "+string(line), json.Valid(line), true)
			}
		}
		got, want := describe(&reused), describe(&fresh)
		slices.Sort(got)
		slices.Sort(want)
		testkit.Equal(t, "the cells after another message", got, want)
	})
}

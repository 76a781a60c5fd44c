package expr

import (
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/expr/syntax"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// FuzzParse also runs what parses, with the value for each column.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a + 1 AS b, \"c d\".e", "CASE WHEN a IN (1, 2) THEN 'it''s' || b END AS c", "l[-1]::int // 0 AS c",
		"date_diff('day', t AT TIME ZONE 'Europe/Oslo', DATE '2026-01-31') AS c", "substring(s, -2, 3) NOT LIKE '_%' AS c",
		"PARTITION BY a, b ORDER BY t RANGE INTERVAL '1 day' PRECEDING EXCLUDE CURRENT ROW", "count(DISTINCT a) OVER w AS c",
	} {
		f.Add(seed, "[1.5]")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		source := &syntax.Source{Setting: "--flag", Text: text}
		wantNamed := func(err error) bool {
			if err != nil && !strings.HasPrefix(err.Error(), "--flag: ") {
				t.Fatalf("it does not name the flag: %v", err)
			}
			return err != nil
		}
		_, err := syntax.ParseWindow(source)
		wantNamed(err)
		list, err := syntax.ParseList(source)
		if wantNamed(err) {
			return
		}
		p, err := NewProgram([]*syntax.Node{list[0].Node})
		if wantNamed(err) {
			return
		}
		var inputs []Input
		var fields []*table.Field
		for range p.Inputs {
			column := &table.Array{}
			column.Reset(plainText)
			column.AppendBytes([]byte(value))
			inputs, fields = append(inputs, Input{Array: column}), append(fields, plainText)
		}
		b, err := p.Bind(fields)
		if wantNamed(err) || b.Passes(0) >= 0 {
			return
		}
		r := b.NewRunner()
		r.Run(inputs, 1)
		var out table.Array
		testkit.Must(t, r.Column(&out, 0, b.Field(0, "c")))
		testkit.Equal(t, "rows", out.Len, 1)
	})
}

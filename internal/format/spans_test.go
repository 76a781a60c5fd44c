package format

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func eachChunk(t testing.TB, name, text string, take func(table.Chunk)) {
	open := func() (files.File, error) { return memoryFile{bytes.NewReader([]byte(text))}, nil }
	reader, err := Open(files.Source{Name: name, Size: int64(len(text)), Open: open}, ReadOptions{JSONInColumns: true, Rows: 500, Memory: 64 << 20})
	testkit.Must(t, err)
	defer reader.Close()
	for chunk, err := reader.Next(); !errors.Is(err, io.EOF); chunk, err = reader.Next() {
		testkit.Must(t, err)
		take(chunk)
	}
}

func TestALongCSVHasTheRowsThatOneReaderFinds(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		// A bare quote spoils the count by which spans are cut, and a long cell covers several.
		cells := []string{"plain", `"a,b"`, "\"two\nlines\"", "\"1,x\n2,y\n3,z\"", `"say ""hi"""`, `5" pipe`}
		long := `"` + strings.Repeat("7,not a row\n", random.IntN(30_000)) + `"`
		var text strings.Builder
		text.WriteString("id,note\n")
		for id := range 20_000 {
			cell := cells[random.IntN(len(cells))]
			if random.IntN(10_000) == 0 {
				cell = long
			}
			fmt.Fprintf(&text, "%d,%s\n", id, cell)
		}

		oracle := csv.NewReader(strings.NewReader(text.String()))
		oracle.LazyQuotes = true
		_, err := oracle.Read()
		testkit.Must(t, err)
		eachChunk(t, "f.csv", text.String(), func(chunk table.Chunk) {
			for row := range chunk.Rows {
				want, err := oracle.Read()
				testkit.Must(t, err)
				line, _ := oracle.FieldPos(0)
				id, note := string(chunk.Columns[0].Bytes(row)), string(chunk.Columns[1].Bytes(row))
				if id != want[0] || note != want[1] || chunk.Lines[row] != line || chunk.Columns[2].Marked(row) {
					t.Fatalf("seed %d: line %d is %.40q, %.40q; want line %d, %.40q", seed, chunk.Lines[row], id, note, line, want)
				}
			}
		})
		_, err = oracle.Read()
		testkit.Equal(t, "after the last row", errors.Is(err, io.EOF), true)
	}
}

func linesOf(t testing.TB, text string) (lines string) {
	eachChunk(t, "f.jsonl", text, func(chunk table.Chunk) { lines += string(jsonl.AppendBatch(nil, chunk.Batch)) })
	return lines
}

func TestLateLinesStillGiveJSONItsColumns(t *testing.T) {
	some := strings.Repeat(`{"n":1}`+"\n", 40_000)
	lines := linesOf(t, some+`{"n":2,"b":true}`+"\n"+some+`{"c":"x","n":0.5}`+"\n"+some)
	testkit.Equal(t, "rows", strings.Count(lines, "\n"), 120_002)
	testkit.Equal(t, "plain rows", strings.Count(lines, `,"b":null,"c":null,"_error":null}`), 120_000)
	testkit.WantText(t, lines, `"b":true,"c":null`, `{"n":0.5,"b":null,"c":"x"`)
}

// A tab after the brace keeps a line from the quick way.
func TestFlatJSONIsReadAsAnyOther(t *testing.T) {
	values := rapid.OneOf(
		rapid.StringMatching(`-?[0-9]{1,20}(\.[0-9]{0,18})?([eE][-+]?[0-9]{0,3})?`),
		rapid.SampledFrom([]string{"null", "true", "false", `""`, `"é"`, `"a\"b"`, `"1"`, "NaN", "-", "nul", "[1]", "-0", "1 "}),
	)
	keys := rapid.SampledFrom([]string{`"a":`, `"b": `, `"c":`, `"\u0061":`, `"a\\b":`, `"a\b":`, `"_error":`})
	testkit.Property(t, func(rt *rapid.T) {
		text := `{"z":1}` + "\n"
		for range rapid.IntRange(1, 4).Draw(rt, "lines") {
			var pairs []string
			for range rapid.IntRange(0, 4).Draw(rt, "pairs") {
				pairs = append(pairs, keys.Draw(rt, "key")+values.Draw(rt, "value"))
			}
			// The second time, the line's keys and types are known.
			text += strings.Repeat("{"+strings.Join(pairs, ",")+"}\n", 2)
		}
		testkit.Equal(rt, text, linesOf(t, text), linesOf(t, strings.ReplaceAll(text, "{", "{\t")))
	})
}

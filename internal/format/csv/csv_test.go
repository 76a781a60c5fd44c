package csv

import (
	stdcsv "encoding/csv"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/textfile"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// read gives the header and the rows. A row that has failed is its error.
func read(text string, options ReadOptions) (rows [][]string, err error) {
	options.Bounds = textfile.Bounds{Rows: 3, Memory: 1 << 20}
	options.Log = slog.New(slog.DiscardHandler)
	options.KeepsBlankRows = func() bool { return true }
	chunks, err := Read(strings.NewReader(text), []byte(text), options)
	if err != nil {
		return nil, err
	}
	last := len(chunks.Fields) - 1
	rows = append(rows, table.Names(chunks.Fields[:last]))
	for {
		chunk, err := chunks.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		for i := range chunk.Rows {
			var row []string
			for c := range chunk.Columns {
				row = append(row, string(table.AppendText(nil, &chunk.Columns[c], i)))
			}
			if row[last] != "" {
				row = []string{row[last], ""}
			}
			rows = append(rows, row[:len(row)-1])
		}
	}
}

func TestWhatTheStandardLibraryWritesIsReadBack(t *testing.T) {
	cell := rapid.StringMatching(`[a-c][a-c ,;"é\n]{0,6}[a-c]`)
	testkit.Property(t, func(t *rapid.T) {
		want := [][]string{{"id", "name", "note"}}
		want = append(want, rapid.SliceOfN(rapid.SliceOfN(cell, 3, 3), 1, 9).Draw(t, "rows")...)
		var text strings.Builder
		writer := stdcsv.NewWriter(&text)
		writer.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator")
		testkit.Must(t, writer.WriteAll(want))
		got, err := read(text.String(), ReadOptions{})
		testkit.Must(t, err)
		testkit.Equal(t, "rows", got, want)
	})
}

func TestARowThatIsNoDataFailsAlone(t *testing.T) {
	for text, want := range map[string]string{
		"name,x\na,1\nb,2\nTotal,3\n": "taken for a total",
		"name,x\na,1\nb,2\nc,3,4\n":   "3 ",
	} {
		rows, err := read(text, ReadOptions{})
		testkit.Must(t, err)
		testkit.Equal(t, "the others", rows[1:3], [][]string{{"a", "1"}, {"b", "2"}})
		testkit.Equal(t, "the last is an error", len(rows[3]), 1)
		testkit.WantText(t, rows[3][0], want)
	}
}

func TestAListInACellDoesNotMakeTheHeaderATitle(t *testing.T) {
	rows, err := read("id,tags\n1,a;b;c\n2,d;e;f\n", ReadOptions{})
	testkit.Must(t, err)
	testkit.Equal(t, "rows", rows, [][]string{{"id", "tags"}, {"1", "a;b;c"}, {"2", "d;e;f"}})
}

func TestAFormulaIsWrittenAsText(t *testing.T) {
	input, err := (&ipc.Parser{Limits: ipc.FileLimits}).Parse(testkit.Stream(t, testkit.Col("a", arrow.BinaryTypes.String, `["=1+1", "x,y"]`)))
	testkit.Must(t, err)
	var escaped int64
	text := NewEncoder(WriteOptions{}, &escaped).AppendBatch(nil, input.Batches[0])
	testkit.Equal(t, "text", string(text), "'=1+1\n\"x,y\"\n")
	testkit.Equal(t, "escaped", escaped, 1)
}

package format

import (
	"bytes"
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func mixedRecord(t *testing.T) arrow.Record {
	point := arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int32, Nullable: true})
	return testkit.Record(t,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "[9007199254740993, null, -1]"),
		testkit.Col("score", arrow.PrimitiveTypes.Float64, "[0.1, 1e-300, null]"),
		testkit.Col("text", arrow.BinaryTypes.String, `["a,\"b\"\nç", "", null]`),
		testkit.Col("flag", arrow.FixedWidthTypes.Boolean, "[true, null, false]"),
		testkit.Col("list", arrow.ListOf(arrow.PrimitiveTypes.Float64), "[[0.5, null], [], null]"),
		testkit.Col("point", point, `[{"x": 1}, {"x": null}, null]`))
}

const mixedLines = `{"id":9007199254740993,"score":0.1,"text":"a,\"b\"\u000aç","flag":true,"list":[0.5,null],"point":{"x":1}}
{"id":null,"score":1e-300,"text":"","flag":null,"list":[],"point":{"x":null}}
{"id":-1,"score":null,"text":null,"flag":false,"list":null,"point":null}
`

// startFile returns a writer of the record's columns, and the record as its batch.
func startFile(t *testing.T, out *bytes.Buffer, record arrow.Record, options WriteOptions) (*Writer, table.Batch) {
	parsed, err := ipc.ParseOwn(testkit.WriteStream(t, record))
	testkit.Must(t, err)
	writer, err := NewWriter(out, parsed.Schema.Fields, nil, options)
	testkit.Must(t, err)
	batch, err := table.Conform(parsed.Schema.Fields, parsed.Batches[0], writer.Fields)
	testkit.Must(t, err)
	return writer, batch
}

func optionsFor(t *testing.T, name string) WriteOptions {
	kind, err := KindOf(name)
	testkit.Must(t, err)
	return WriteOptions{Kind: kind}
}

func write(t *testing.T, name string, record arrow.Record) []byte {
	var out bytes.Buffer
	writer, batch := startFile(t, &out, record, optionsFor(t, name))
	testkit.Must(t, errors.Join(writer.Write(batch), writer.Close()))
	return out.Bytes()
}

func wantLines(t *testing.T, name string, data []byte, want string) {
	t.Helper()
	lines, err := readLines(name, data, ReadOptions{})
	testkit.Must(t, err)
	testkit.Equal(t, name, lines, want)
}

func TestWhatTheArrowLibraryWritesIsRead(t *testing.T) {
	record := mixedRecord(t)
	wantLines(t, "f.arrows", testkit.WriteStream(t, record, record), mixedLines+mixedLines)
	whole := array.NewTableFromRecords(record.Schema(), []arrow.Record{record})
	for _, codec := range []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd} {
		var out bytes.Buffer
		properties := parquet.NewWriterProperties(parquet.WithCompression(codec))
		testkit.Must(t, pqarrow.WriteTable(whole, &out, 2, properties, pqarrow.DefaultWriterProps()))
		wantLines(t, "f.parquet", out.Bytes(), mixedLines)
	}
}

func TestTheArrowLibraryReadsWhatIsWritten(t *testing.T) {
	record := mixedRecord(t)
	want := testkit.ReadStream(t, testkit.WriteStream(t, record)).Cells
	testkit.Equal(t, "stream", testkit.ReadStream(t, write(t, "f.arrows", record)).Cells, want)

	file, err := arrowipc.NewFileReader(bytes.NewReader(write(t, "f.arrow", record)))
	testkit.Must(t, err)
	read, err := file.Record(0)
	testkit.Must(t, err)
	testkit.Equal(t, "the file is equal", array.RecordEqual(read, record), true)

	var wantJSON strings.Builder
	testkit.Must(t, array.RecordToJSON(record, &wantJSON))
	_, lines := testkit.ReadParquet(t, testkit.WriteFile(t, "f.parquet", string(write(t, "f.parquet", record))))
	testkit.Equal(t, "Parquet", lines, wantJSON.String())
}

func TestTextFormatsKeepEveryValue(t *testing.T) {
	record := mixedRecord(t)
	testkit.Equal(t, "JSON Lines", string(write(t, "f.jsonl", record)), mixedLines)
	for _, name := range []string{"f.jsonl", "f.jsonl.gz", "f.jsonl.zst"} {
		wantLines(t, name, write(t, name, record), strings.ReplaceAll(mixedLines, "}\n", `,"_error":null}`+"\n"))
	}

	cells, err := csv.NewReader(bytes.NewReader(write(t, "f.csv", record))).ReadAll()
	testkit.Must(t, err)
	testkit.Equal(t, "CSV", cells, [][]string{
		{"id", "score", "text", "flag", "list", "point"},
		{"9007199254740993", "0.1", "a,\"b\"\nç", "true", "[0.5,null]", `{"x":1}`},
		{"", "1e-300", "", "", "[]", `{"x":null}`},
		{"-1", "", "", "false", "", ""},
	})
}

func TestAFileGoesOnFromACheckpointToTheSameBytes(t *testing.T) {
	for _, name := range []string{"f.csv", "f.tsv.gz", "f.jsonl.zst", "f.arrow", "f.arrows", "f.parquet"} {
		var whole bytes.Buffer
		options := optionsFor(t, name)
		writer, batch := startFile(t, &whole, mixedRecord(t), options)
		testkit.Must(t, writer.Write(batch))
		var err error
		options.Resume, err = writer.Checkpoint()
		testkit.Must(t, err)
		resumed := bytes.NewBuffer(slices.Clone(whole.Bytes()))
		testkit.Must(t, errors.Join(writer.Write(batch), writer.Close()))

		writer, batch = startFile(t, resumed, mixedRecord(t), options)
		testkit.Must(t, errors.Join(writer.Write(batch), writer.Close()))
		testkit.Equal(t, name, resumed.Bytes(), whole.Bytes())
		lines, err := readLines(name, resumed.Bytes(), ReadOptions{})
		testkit.Must(t, err)
		testkit.Equal(t, name+" rows", strings.Count(lines, "\n"), 6)
	}
}

func TestAFileThatIsCutShortIsNamed(t *testing.T) {
	for _, name := range []string{"f.csv.gz", "f.jsonl.zst", "f.arrow", "f.arrows", "f.parquet"} {
		data := write(t, name, mixedRecord(t))
		_, err := readLines(name, data[:len(data)-20], ReadOptions{})
		testkit.WantError(t, err, name)
	}
	lines, err := readLines("f.jsonl", []byte(mixedLines[:len(mixedLines)-20]), ReadOptions{})
	testkit.Must(t, err)
	testkit.WantText(t, lines, `"_error":"it is not one whole JSON object"`)
}

func TestCSVTextNeverRunsAsAFormula(t *testing.T) {
	record := testkit.Record(t, testkit.Col("s", arrow.BinaryTypes.String, `["=1+1", "@x", "-5", "a=b"]`))
	testkit.Equal(t, "CSV", string(write(t, "f.csv", record)), "s\n'=1+1\n'@x\n-5\na=b\n")
}

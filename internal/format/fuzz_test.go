package format

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/testkit"
)

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }

// readLines gives a file's rows as JSON Lines.
func readLines(name string, data []byte, options ReadOptions) (lines string, err error) {
	options.JSONInColumns = true
	reader, err := Open(files.Source{Name: name, Size: int64(len(data)), Open: func() (files.File, error) { return memoryFile{bytes.NewReader(data)}, nil }}, options)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	for len(lines) < 1<<16 {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return lines, err
		}
		chunk.Rows = min(chunk.Rows, 1000)
		lines += string(jsonl.AppendBatch(nil, chunk.Batch))
	}
	return lines, nil
}

// sampleFile has our writer make a small file of a kind.
func sampleFile(t testing.TB, name string) []byte {
	parser := ipc.Parser{Limits: ipc.FileLimits}
	parsed, err := parser.Parse(testkit.Stream(t,
		testkit.Col("n", arrow.PrimitiveTypes.Int64, "[1, null]"), testkit.Col("s", arrow.BinaryTypes.String, `["a\n", ""]`),
		testkit.Col("v", arrow.ListOf(arrow.PrimitiveTypes.Float32), "[[0.5, null], null]")))
	testkit.Must(t, err)
	kind, err := KindOf(name)
	testkit.Must(t, err)
	var out bytes.Buffer
	writer, err := NewWriter(&out, parsed.Schema.Fields, nil, WriteOptions{Kind: kind})
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(writer.Write(parsed.Batches[0]), writer.Close()))
	return out.Bytes()
}

func fuzzFormat(f *testing.F, names ...string) {
	for _, name := range names {
		f.Add(sampleFile(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		lines, err := readLines(names[0], data, ReadOptions{})
		if err != nil {
			testkit.WantError(t, err, names[0])
		}
		for line := range strings.Lines(lines) {
			if !laxjson.Valid([]byte(line)) {
				t.Fatalf("a row is not JSON: %q", line)
			}
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("\ufefftitle\r\n\r\na;b\r\n1,5;\"x\"\"y\"\r\n"))
	fuzzFormat(f, "f.csv", "f.tsv", "f.csv.gz")
}

func FuzzJSONLines(f *testing.F) {
	f.Add([]byte(`{"a":NaN,"m":{"3":1},"s":{"b":[true]}}` + "\n" + `{"a":"x","_error":"e"}`))
	fuzzFormat(f, "f.jsonl")
}

func FuzzArrowFile(f *testing.F) { fuzzFormat(f, "f.arrow", "f.arrows") }

func FuzzParquet(f *testing.F) { fuzzFormat(f, "f.parquet") }

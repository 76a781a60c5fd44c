package ipc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestRewrittenStreamHasTheSameRows(t *testing.T) {
	parser := Parser{Limits: testLimits}
	testkit.Property(t, func(t *rapid.T) {
		payload, rows := drawStream(t)
		stream, err := parser.Parse(payload)
		testkit.Must(t, err)
		wantRows(t, libraryRows(t, AppendStream(nil, stream)), rows)
	})
}

func TestTakeGivesTheChosenRows(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		payload, rows := drawStream(t)
		var ranges []table.Range
		var want []arrow.Record
		for from := 0; from < len(rows); {
			to := rapid.IntRange(from+1, len(rows)).Draw(t, "to")
			if rapid.Bool().Draw(t, "take") {
				ranges, want = append(ranges, table.Range{From: from, To: to}), append(want, rows[from:to]...)
			}
			from = to
		}
		taken, err := parse(t, payload).Take(ranges, testLimits.Bytes)
		testkit.Must(t, err)
		wantRows(t, libraryRows(t, AppendStream(nil, parse(t, AppendStream(nil, taken)))), want)
	})
}

func TestConcatKeepsTheRowsOfAllBatches(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		payload, rows := drawStream(t)
		stream := parse(t, payload)
		if slices.ContainsFunc(stream.Schema.Fields, func(f *table.Field) bool { return strings.Contains(f.Type(), "dictionary") }) {
			t.Skip("Concat does not merge dictionaries")
		}
		batch, err := table.Concat(stream.Batches, stream.Schema.Fields)
		testkit.Must(t, err)
		wantRows(t, libraryRows(t, AppendStream(nil, &table.Table{Schema: stream.Schema, Batches: []table.Batch{batch}})), rows)
	})
}

func TestSplitKeepsEveryRowWithinTheLimits(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		payload, rows := drawStream(t)
		stream := parse(t, payload)
		limits := Limits{Rows: rapid.IntRange(1, 50).Draw(t, "rows")}
		limits.Bytes = 3*len(AppendSchema(nil, stream.Schema.Fields, nil)) + rapid.IntRange(1500, 3000).Draw(t, "bytes")
		var got []arrow.Record
		testkit.Must(t, Split(stream, limits, func(part table.Range, data []byte) error {
			if len(data) > limits.Bytes || part.To-part.From > limits.Rows || part.From != len(got) {
				t.Fatalf("part %v of %d bytes under %v", part, len(data), limits)
			}
			got = append(got, libraryRows(t, data)...)
			return nil
		}, nil))
		wantRows(t, got, rows)
	})
}

func TestSplitCutsDownADictionaryLargerThanAMessage(t *testing.T) {
	var words []string
	for i := range 2000 {
		words = append(words, fmt.Sprintf(`"word number %d"`, i))
	}
	dictionary := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	payload := fromJSON(t, dictionary, "["+strings.Join(words, ",")+"]", nil)
	var got []arrow.Record
	testkit.Must(t, Split(parse(t, payload), Limits{Rows: 5000, Bytes: 4000}, func(_ table.Range, data []byte) error {
		got = append(got, libraryRows(t, data)...)
		return nil
	}, nil))
	wantRows(t, got, libraryRows(t, payload))
}

func TestSplitNamesARowThatCannotFit(t *testing.T) {
	payload := fromJSON(t, arrow.BinaryTypes.String, `["a", "`+strings.Repeat("x", 5000)+`"]`, nil)
	err := Split(parse(t, payload), Limits{Rows: 9, Bytes: 4000}, func(table.Range, []byte) error { return nil }, nil)
	testkit.WantError(t, err, "row 2", "4000 bytes")
}

func TestFileHoldsTheRowsOfAllBatches(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		payload, rows := drawStream(t)
		stream := parse(t, payload)
		var file bytes.Buffer
		writer := NewFileWriter(&file, stream.Schema.Fields, nil)
		for _, batch := range stream.Batches {
			testkit.Must(t, writer.Write(batch))
		}
		testkit.Must(t, writer.Close())

		library, err := arrowipc.NewFileReader(bytes.NewReader(file.Bytes()))
		testkit.Must(t, err)
		var got []arrow.Record
		for i := range library.NumRecords() {
			record, err := library.RecordAt(i)
			testkit.Must(t, err)
			got = appendRows(got, record)
		}
		wantRows(t, got, rows)

		for _, data := range [][]byte{file.Bytes(), payload} {
			rewritten, err := readFile(data)
			testkit.Must(t, err)
			wantRows(t, libraryRows(t, rewritten), rows)
		}
	})
}

// readFile returns what a FileReader finds, as a stream.
func readFile(data []byte) ([]byte, error) {
	reader, err := NewFileReader(bytes.NewReader(data), len(data), testLimits)
	if err != nil {
		return nil, err
	}
	stream := table.Table{Schema: reader.Schema}
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return AppendStream(nil, &stream), nil
		} else if err != nil {
			return nil, err
		}
		stream.Batches = append(stream.Batches, batch)
	}
}

func TestSchemaIsParsedOnceWhateverItsMetadata(t *testing.T) {
	parser := Parser{Limits: testLimits}
	schemas := map[*table.Schema]bool{}
	for i := range 50 {
		metadata := map[string]string{"pandas": strings.Repeat("x", i), "job": fmt.Sprint(i)}
		stream, err := parser.Parse(fromJSON(t, arrow.PrimitiveTypes.Int8, "[1]", metadata))
		testkit.Must(t, err)
		if len(stream.Metadata) != 1 || stream.Metadata[0] != (table.KeyValue{Key: "job", Value: fmt.Sprint(i)}) {
			t.Fatalf("metadata is %v", stream.Metadata)
		}
		schemas[stream.Schema] = true
	}
	// The header's padding, which is part of the key, has two lengths.
	if len(schemas) > 2 {
		t.Fatalf("parsed %d times", len(schemas))
	}
}

func TestSchemaCacheEvicts(t *testing.T) {
	parser := Parser{Limits: testLimits}
	for i := range 3 * maxCachedSchemas {
		name := fmt.Sprint("column", i)
		stream, err := parser.Parse(testkit.Stream(t, testkit.Col(name, arrow.PrimitiveTypes.Int8, "[1]")))
		testkit.Must(t, err)
		if stream.Schema.Fields[0].Name != name || len(parser.schemas.schemas) > maxCachedSchemas {
			t.Fatalf("got %q with %d cached", stream.Schema.Fields[0].Name, len(parser.schemas.schemas))
		}
	}
}

func TestTextOfEachType(t *testing.T) {
	types := arrow.FixedWidthTypes
	for _, c := range []struct {
		dataType     arrow.DataType
		values, want string
	}{
		{arrow.PrimitiveTypes.Float32, `[0.1, 3, 1e-7, "NaN", null]`, `0.1 3.0 1e-07 "NaN" null`},
		{arrow.PrimitiveTypes.Int8, `[-128]`, `-128`},
		{arrow.PrimitiveTypes.Uint8, `[255]`, `255`},
		{&arrow.Decimal128Type{Precision: 9, Scale: 3}, `["-0.050", "12.345"]`, `-0.050 12.345`},
		{types.Date32, `["1969-12-31"]`, `"1969-12-31"`},
		{types.Timestamp_ms, `["1969-12-31T23:59:59.25Z"]`, `"1969-12-31T23:59:59.25Z"`},
		{&arrow.TimestampType{Unit: arrow.Second}, `["2026-01-02T03:04:05"]`, `"2026-01-02T03:04:05"`},
		{types.Time64us, `["13:14:15.000016"]`, `"13:14:15.000016"`},
		{types.Duration_ms, `[-1500]`, `"PT-1.500S"`},
		{arrow.BinaryTypes.Binary, `["AP8="]`, `"AP8="`},
		{arrow.BinaryTypes.String, `["a\"\u001b\u009bé"]`, `"a\"\u001b\u009bé"`},
		{arrow.MapOf(arrow.PrimitiveTypes.Int8, arrow.ListOf(types.Boolean)), `[[{"key": 1, "value": [true, null]}]]`, `{"1":[true,null]}`},
	} {
		column := &parse(t, fromJSON(t, c.dataType, c.values, nil)).Batches[0].Columns[0]
		var got []string
		for i := range column.Len {
			got = append(got, string(table.AppendJSON(nil, column, i)))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.dataType, got, c.want)
		}
	}
}

package ipc

import (
	"bytes"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	arrowipc "github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// The Arrow library writes the random streams and reads our output.

var testLimits = Limits{Rows: 1 << 20, Bytes: 64 << 20}

func drawType(t *rapid.T, depth int) arrow.DataType {
	leaves := []arrow.DataType{
		arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint64,
		arrow.PrimitiveTypes.Float32, arrow.FixedWidthTypes.Float16, arrow.Null,
		arrow.BinaryTypes.String, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.StringView,
		&arrow.Decimal128Type{Precision: 9, Scale: 2}, &arrow.DurationType{Unit: arrow.Second},
		&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String},
	}
	if depth == 0 || rapid.Bool().Draw(t, "leaf") {
		return rapid.SampledFrom(leaves).Draw(t, "type")
	}
	inner := drawType(t, depth-1)
	return rapid.SampledFrom([]arrow.DataType{
		arrow.ListOf(inner), arrow.LargeListOf(inner), arrow.FixedSizeListOf(2, inner),
		arrow.MapOf(arrow.BinaryTypes.String, inner),
		arrow.StructOf(arrow.Field{Name: "a", Type: inner, Nullable: true}, arrow.Field{Name: "b", Type: leaves[1], Nullable: true}),
	}).Draw(t, "nested")
}

func drawValue(t *rapid.T, b array.Builder, nullable bool) {
	if b.Type().ID() == arrow.NULL || nullable && rapid.IntRange(0, 4).Draw(t, "null") == 0 {
		b.AppendNull()
		return
	}
	switch b := b.(type) {
	case *array.MapBuilder:
		b.Append(true)
		for range rapid.IntRange(0, 2).Draw(t, "entries") {
			drawValue(t, b.KeyBuilder(), false)
			drawValue(t, b.ItemBuilder(), true)
		}
	case *array.FixedSizeListBuilder:
		b.Append(true)
		drawValue(t, b.ValueBuilder(), true)
		drawValue(t, b.ValueBuilder(), true)
	case array.ListLikeBuilder:
		b.Append(true)
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			drawValue(t, b.ValueBuilder(), true)
		}
	case *array.StructBuilder:
		b.Append(true)
		drawValue(t, b.FieldBuilder(0), true)
		drawValue(t, b.FieldBuilder(1), true)
	case *array.BooleanBuilder:
		b.Append(rapid.Bool().Draw(t, "bool"))
	case *array.DurationBuilder:
		b.Append(arrow.Duration(rapid.Int32().Draw(t, "seconds")))
	default:
		text := fmt.Sprint(rapid.IntRange(0, 100).Draw(t, "number"))
		if arrow.IsBaseBinary(b.Type().ID()) || b.Type().ID() == arrow.STRING_VIEW || b.Type().ID() == arrow.DICTIONARY {
			text = rapid.StringMatching(`[a-cé]{0,20}`).Draw(t, "text")
		}
		testkit.Must(t, b.AppendValueFromString(text))
	}
}

// drawStream returns a stream's bytes, and a record for each of its rows.
func drawStream(t *rapid.T) ([]byte, []arrow.Record) {
	fields := make([]arrow.Field, rapid.IntRange(1, 3).Draw(t, "columns"))
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: drawType(t, 2), Nullable: true}
	}
	schema := arrow.NewSchema(fields, nil)
	options := []arrowipc.Option{arrowipc.WithSchema(schema), arrowipc.WithDictionaryDeltas(rapid.Bool().Draw(t, "deltas"))}
	options = append(options, rapid.SampledFrom([][]arrowipc.Option{nil, nil, nil, {arrowipc.WithLZ4()}, {arrowipc.WithZstd()}}).Draw(t, "codec")...)

	var out bytes.Buffer
	var rows []arrow.Record
	writer, builder := arrowipc.NewWriter(&out, options...), array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for range rapid.IntRange(0, 3).Draw(t, "batches") {
		if rapid.Bool().Draw(t, "new dictionaries") {
			builder = array.NewRecordBuilder(memory.DefaultAllocator, schema)
		}
		for range rapid.IntRange(0, 20).Draw(t, "rows") {
			for _, column := range builder.Fields() {
				drawValue(t, column, true)
			}
		}
		record := builder.NewRecord()
		testkit.Must(t, writer.Write(record))
		rows = appendRows(rows, record)
	}
	testkit.Must(t, writer.Close())
	return out.Bytes(), rows
}

func appendRows(rows []arrow.Record, record arrow.Record) []arrow.Record {
	for i := range record.NumRows() {
		rows = append(rows, record.NewSlice(i, i+1))
	}
	return rows
}

func libraryRows(t testkit.Fataler, stream []byte) []arrow.Record {
	reader, err := arrowipc.NewReader(bytes.NewReader(stream))
	testkit.Must(t, err)
	var rows []arrow.Record
	for reader.Next() {
		rows = appendRows(rows, reader.Record())
	}
	testkit.Must(t, reader.Err())
	return rows
}

func wantRows(t testkit.Fataler, got, want []arrow.Record) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		gotJSON, err := got[i].MarshalJSON()
		testkit.Must(t, err)
		wantJSON, err := want[i].MarshalJSON()
		testkit.Must(t, err)
		if !got[i].Schema().Equal(want[i].Schema()) || !bytes.Equal(gotJSON, wantJSON) {
			t.Fatalf("row %d is %s %s, want %s %s", i, gotJSON, got[i].Schema(), wantJSON, want[i].Schema())
		}
	}
}

func parse(t testkit.Fataler, payload []byte) *table.Table {
	t.Helper()
	stream, err := (&Parser{Limits: testLimits}).Parse(payload)
	testkit.Must(t, err)
	return stream
}

// fromJSON has the library write one column.
func fromJSON(t testkit.Fataler, dataType arrow.DataType, values string, metadata map[string]string) []byte {
	column, _, err := array.FromJSON(memory.DefaultAllocator, dataType, bytes.NewReader([]byte(values)))
	testkit.Must(t, err)
	meta := arrow.MetadataFrom(metadata)
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: dataType, Nullable: true}}, &meta)
	return testkit.WriteStream(t, array.NewRecord(schema, []arrow.Array{column}, int64(column.Len())))
}

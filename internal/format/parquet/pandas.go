package parquet

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// withPandasIndex adds the column of a named index that counts evenly, which
// pandas stores only as metadata. Like pandas, it ignores one of another length.
func withPandasIndex(d table.Chunks, metadata string, rows int64) table.Chunks {
	var pandas struct {
		Indexes [1]struct {
			Kind, Name        string
			Start, Stop, Step int64
		} `json:"index_columns"`
	}
	if json.Unmarshal([]byte(metadata), &pandas) != nil {
		return d
	}
	index := pandas.Indexes[0]
	beyond := index.Start + rows*index.Step - index.Stop
	spansTheRows := index.Step != 0 && beyond/index.Step == 0 && beyond*index.Step >= 0
	isTaken := slices.ContainsFunc(d.Fields, func(f *table.Field) bool { return f.Name == index.Name })
	if index.Kind != "range" || index.Name == "" || !spansTheRows || isTaken {
		return d
	}
	field := table.NewNumber(index.Name, table.Int, 8)
	next := d.Next
	value := index.Start
	d.Fields = append(slices.Clip(d.Fields), field)
	d.Next = func() (table.Chunk, error) {
		chunk, err := next()
		var values []byte
		for range chunk.Rows {
			values = binary.LittleEndian.AppendUint64(values, uint64(value))
			value = value + index.Step
		}
		chunk.Columns = append(slices.Clip(chunk.Columns), table.Array{Field: field, Len: chunk.Rows, Values: values})
		return chunk, err
	}
	return d
}

// markPandasTexts notes the columns of pandas' type str, whose missing value is NaN and not None.
func markPandasTexts(fields []*table.Field, metadata string) {
	isStr := map[string]bool{}
	for _, column := range gjson.Get(metadata, "columns").Array() {
		isStr[column.Get("field_name").Str] = column.Get("numpy_type").Str == "str"
	}
	for _, f := range fields {
		if isStr[f.Name] && f.IsText() && f.Meta(wire.HadNaNKey) == "" {
			f.Metadata = append(f.Metadata, table.KeyValue{Key: wire.HadNaNKey, Value: "true"})
		}
	}
}

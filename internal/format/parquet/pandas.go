package parquet

import (
	"encoding/binary"
	"encoding/json"
	"regexp"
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

var nullableType = regexp.MustCompile(`^((U?Int|Float)\d+|boolean|string)$`)

// markPandasTypes notes the columns whose missing value is not the usual one: NaN in pandas'
// type str, and NA in its nullable types.
func markPandasTypes(fields []*table.Field, metadata string) {
	types := map[string]string{}
	for _, column := range gjson.Get(metadata, "columns").Array() {
		types[column.Get("field_name").Str] = column.Get("numpy_type").Str
	}
	for _, f := range fields {
		switch own := types[f.Name]; {
		case own == "str" && f.IsText() && f.Meta(wire.HadNaNKey) == "":
			f.Metadata = append(f.Metadata, table.KeyValue{Key: wire.HadNaNKey, Value: "true"})
		case nullableType.MatchString(own) && f.Meta(wire.PandasTypeKey) == "":
			f.Metadata = append(f.Metadata, table.KeyValue{Key: wire.PandasTypeKey, Value: own})
		}
	}
}

// pandasZone is the zone that pandas has noted for a column of times, or "".
func pandasZone(metadata, name string) string {
	for _, column := range gjson.Get(metadata, "columns").Array() {
		if column.Get("field_name").Str == name {
			return column.Get("metadata.timezone").Str
		}
	}
	return ""
}

package jsonl

import "github.com/volley-inference/volley/internal/table"

// AppendBatch appends each row as an object on a line.
func AppendBatch(dst []byte, batch table.Batch) []byte {
	for row := range batch.Rows {
		dst = append(table.AppendJSONObject(dst, batch.Columns, row), '\n')
	}
	return dst
}

package testkit

import (
	"bytes"
	"context"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// ReadParquet has the Arrow library read a file, and gives its rows as JSON Lines.
func ReadParquet(t Fataler, path string) (schema *arrow.Schema, lines string) {
	t.Helper()
	file := bytes.NewReader(ReadFile(t, path))
	properties := pqarrow.ArrowReadProperties{}
	table, err := pqarrow.ReadTable(context.Background(), file, nil, properties, memory.DefaultAllocator)
	Must(t, err)
	var text strings.Builder
	for reader := array.NewTableReader(table, 0); reader.Next(); {
		Must(t, array.RecordToJSON(reader.Record(), &text))
	}
	return table.Schema(), text.String()
}

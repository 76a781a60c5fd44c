package parquet

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// readAll prints every value, which shows an array that points outside its buffers.
func readAll(data []byte) (rows int, err error) {
	chunks, err := Read(bytes.NewReader(data), int64(len(data)), 4)
	for err == nil {
		var chunk table.Chunk
		chunk, err = chunks.Next()
		for row := range chunk.Rows {
			table.AppendJSONObject(nil, chunk.Columns, row)
		}
		rows += chunk.Rows
	}
	if errors.Is(err, io.EOF) && err.Error() == io.EOF.Error() {
		return rows, nil
	}
	return rows, err
}

func TestADamagedByteGivesAllRowsOrAnErrorInLittleMemory(t *testing.T) {
	random := testkit.Random()
	for _, name := range []string{"default", "v2"} {
		whole := testkit.ReadFile(t, "../../../integration/testdata/spark/"+name+".parquet")
		for range 600 {
			data, at := bytes.Clone(whole), random.IntN(len(whole))
			data[at] ^= byte(1 + random.IntN(255))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			rows, err := readAll(data)
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; err == nil && rows != 6 || taken > 64<<20 {
				t.Fatalf("%s with byte %d changed gives %d rows in %d MiB: %v", name, at, rows, taken>>20, err)
			}
		}
	}
}

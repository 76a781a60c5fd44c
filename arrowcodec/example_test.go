package arrowcodec_test

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/model"
)

// Columns are bound by name, in whatever order they come, and a null never becomes 0.
func Example() {
	features := []model.Feature{{Name: "age"}, {Name: "income"}}
	spec := model.Spec{Inputs: []model.TensorSpec{{Name: "x", Type: model.Float32, Shape: []int{2}, Features: features}}}
	codec, err := arrowcodec.New(spec, arrowcodec.Config{}, nil)
	check(err)

	message, err := codec.Decode(stream(`[{"income": 5000, "age": 31}, {"income": null, "age": 47}]`,
		arrow.Field{Name: "income", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
		arrow.Field{Name: "age", Type: arrow.PrimitiveTypes.Int64}))
	check(err)
	defer message.Release()

	var batch arrowcodec.Batch
	for span := range message.Unfailed() {
		batch.Add(message, span.From, span.To)
	}
	fmt.Println(model.Values[float32](batch.Tensors()[0]))
	// Output: [31 5000 47 NaN]
}

// stream makes an IPC stream of rows that are given as JSON.
func stream(rows string, fields ...arrow.Field) []byte {
	schema := arrow.NewSchema(fields, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	check(err)
	defer record.Release()
	var out bytes.Buffer
	writer := ipc.NewWriter(&out, ipc.WithSchema(schema))
	check(writer.Write(record))
	check(writer.Close())
	return out.Bytes()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

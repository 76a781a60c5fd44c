package jsonl

import (
	"io"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/sinks"
)

func TestAReaderThatStopsReadingDoesNotHoldUpClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		sink := New(writer, nil)
		sink.Write(t.Context(), sinks.Result{Data: testkit.Stream(t, testkit.Col("_error", arrow.BinaryTypes.String, "[null]"))}, func(err error) {
			t.Errorf("the result was answered with %v, though no one read it", err)
		})
		synctest.Wait()
		sink.Close()
		testkit.Must(t, reader.Close())
	})
}

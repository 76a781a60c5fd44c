// Package sinktest makes results for the tests of sinks.
package sinktest

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/sinks"
)

// Result is that of one message, stored so many seconds into 2026. It has the
// columns id, score and _error, each given as a JSON array.
func Result(t testkit.Fataler, sequence int, ids, scores, errors string) sinks.Result {
	return sinks.Result{
		Data: testkit.Stream(t,
			testkit.Col("id", arrow.BinaryTypes.String, ids),
			testkit.Col("score", arrow.PrimitiveTypes.Float64, scores),
			testkit.Col(wire.ErrorColumn, arrow.BinaryTypes.String, errors)),
		Kept: 1,
		Source: sinks.Source{
			Stream:   "IN",
			Sequence: uint64(sequence),
			Time:     time.Date(2026, 1, 1, 0, 0, sequence, 0, time.UTC),
		},
		Header: map[string][]string{wire.HeaderModelVersion: {"7"}},
	}
}

// Write returns where the sink's answer will come.
func Write(sink sinks.Sink, result sinks.Result) <-chan error {
	answer := make(chan error, 1)
	sink.Write(context.Background(), result, func(err error) { answer <- err })
	return answer
}

// Example is a result of one row, with the id "a" and the score 0.5.
func Example() sinks.Result { return Result(panicker{}, 1, `["a"]`, "[0.5]", "[null]") }

// panicker stands in for the test that an Example does not have.
type panicker struct{}

func (panicker) Helper() {}

func (panicker) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

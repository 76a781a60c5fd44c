package sinks_test

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/sinktest"
)

// counter is a sink of one's own. It goes into pipeline.Config.Sinks.
type counter struct{ rows atomic.Int64 }

func (c *counter) Write(_ context.Context, result sinks.Result, done func(error)) {
	reader, err := ipc.NewReader(bytes.NewReader(result.Data))
	if err != nil {
		done(err)
		return
	}
	defer reader.Release()
	for reader.Next() {
		c.rows.Add(reader.Record().NumRows())
	}
	// The input message is acked only after this.
	done(reader.Err())
}

func (c *counter) Flush() {}

func ExampleSink() {
	sink := &counter{}
	// A pipeline makes this call for each message.
	sink.Write(context.Background(), sinktest.Example(), check)
	fmt.Println(sink.rows.Load(), "row")
	// Output: 1 row
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

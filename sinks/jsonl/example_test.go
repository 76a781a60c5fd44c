package jsonl_test

import (
	"context"
	"os"

	"github.com/volley-inference/volley/sinks/internal/sinktest"
	"github.com/volley-inference/volley/sinks/jsonl"
)

func ExampleNew() {
	sink := jsonl.New(os.Stdout, nil)
	defer sink.Close()

	// The sink goes into pipeline.Config.Sinks, and the pipeline makes these calls.
	stored := make(chan error, 1)
	sink.Write(context.Background(), sinktest.Example(), func(err error) { stored <- err })
	sink.Flush()
	check(<-stored)
	// Output:
	// {"id":"a","score":0.5,"_error":null,"_source_time":"2026-01-01T00:00:01Z","_source_sequence":1,"_source_row":0,"_model_version":"7"}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

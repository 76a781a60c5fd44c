package keyvalue_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/sinks/internal/sinktest"
	"github.com/volley-inference/volley/sinks/keyvalue"
)

func ExampleOpen() {
	ctx := context.Background()
	// A program connects with jetstream.New instead.
	js, stop := natstest.ForExample()
	defer stop()
	sink, err := keyvalue.Open(ctx, keyvalue.Config{JetStream: js, Bucket: "scores", Key: []string{"id"}})
	check(err)
	defer sink.Close()

	// The sink goes into pipeline.Config.Sinks, and the pipeline makes these calls.
	stored := make(chan error, 1)
	sink.Write(ctx, sinktest.Example(), func(err error) { stored <- err })
	sink.Flush()
	check(<-stored)

	bucket, err := js.KeyValue(ctx, "scores")
	check(err)
	entry, err := bucket.Get(ctx, "a")
	check(err)
	var value struct{ Score float64 }
	check(json.Unmarshal(entry.Value(), &value))
	fmt.Println(value.Score)
	// Output: 0.5
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

package pipeline_test

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/backend"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/pipeline"
)

func ExampleRun() {
	ctx := context.Background()
	// A program connects with jetstream.New instead.
	js, stop := natstest.ForExample()
	defer stop()
	m, err := backend.Open(ctx, "../examples/penguins.json", backend.Options{})
	check(err)
	defer func() { check(m.Close()) }()

	// Without UntilIdle, it scores volley.penguins.in until ctx ends.
	check(pipeline.Run(ctx, pipeline.Config{JetStream: js, Model: m, UntilIdle: true}))

	for name := range js.StreamNames(ctx).Name() {
		fmt.Println(name)
	}
	// Unordered output:
	// VOLLEY_PENGUINS_IN
	// VOLLEY_PENGUINS_OUT
	// VOLLEY_PENGUINS_DEAD
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

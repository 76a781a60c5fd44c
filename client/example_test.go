package client_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/backend"
	"github.com/volley-inference/volley/client"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/pipeline"
)

// A record goes in, a pipeline scores it, and its result comes out.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A program connects with jetstream.New instead.
	js, stop := natstest.ForExample()
	defer stop()
	// A worker creates the streams.
	runWorker(ctx, js)

	producer, err := client.NewProducer(ctx, js, "volley.penguins.in")
	check(err)
	defer producer.Close()
	record := penguin()
	defer record.Release()
	check(producer.Publish(ctx, record))

	runWorker(ctx, js)

	consumer, err := js.CreateOrUpdateConsumer(ctx, "VOLLEY_PENGUINS_OUT", jetstream.ConsumerConfig{Durable: "reader"})
	check(err)
	check(client.Read(ctx, consumer, func(result client.Result) error {
		predictions := result.Record.Column(1).(array.ListLike).ListValues().(*array.Float32)
		fmt.Printf("%s: %.1f\n", result.Record.Column(0).ValueStr(0), predictions.Float32Values())
		cancel()
		return nil
	}))
	// Output: Pingu: [1.0 0.0 0.0]
}

func runWorker(ctx context.Context, js jetstream.JetStream) {
	m, err := backend.Open(ctx, "../examples/penguins.json", backend.Options{})
	check(err)
	check(pipeline.Run(ctx, pipeline.Config{JetStream: js, Model: m, UntilIdle: true}))
	check(m.Close())
}

func penguin() arrow.Record {
	var fields []arrow.Field
	for _, name := range []string{"name", "island", "sex"} {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.BinaryTypes.String})
	}
	for _, name := range []string{"bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"} {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Float64})
	}
	rows := strings.NewReader(`[{"name": "Pingu", "island": "Torgersen", "sex": "male",
		"bill_length_mm": 39.1, "bill_depth_mm": 18.7, "flipper_length_mm": 181, "body_mass_g": 3750}]`)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), rows)
	check(err)
	return record
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

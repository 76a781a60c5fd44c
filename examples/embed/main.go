// Embed runs a pipeline inside a Go program, with a model of its own.
//
// Usage: go run ./examples/embed nats://127.0.0.1:4222
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

// billRatio scores a penguin by the length of its bill over the depth.
type billRatio struct{}

func (billRatio) Spec() model.Spec {
	return model.Spec{
		Name: "bills",
		Inputs: []model.TensorSpec{
			{Name: "bill_length_mm", Type: model.Float64}, {Name: "bill_depth_mm", Type: model.Float64},
		},
		Outputs: []model.TensorSpec{{Name: "ratio", Type: model.Float64}},
	}
}

func (billRatio) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	lengths := model.Values[float64](inputs[0])
	depths := model.Values[float64](inputs[1])
	ratios := make([]float64, len(lengths))
	for i := range ratios {
		ratios[i] = lengths[i] / depths[i]
	}
	return model.Reply{Outputs: []model.Tensor{model.NewTensor("ratio", ratios)}}, nil
}

func run() error {
	if len(os.Args) != 2 {
		return errors.New("give the URL of a NATS server")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	conn, err := nats.Connect(os.Args[1], nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	// This reads volley.bills.in, and writes volley.bills.out and volley.bills.dead.
	return pipeline.Run(ctx, pipeline.Config{
		JetStream: js,
		Model:     billRatio{},
		Columns:   arrowcodec.Config{Keep: []string{"id"}, Nulls: arrowcodec.NullsReject},
	})
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

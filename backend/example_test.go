package backend_test

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/backend"
)

func ExampleOpen() {
	ctx := context.Background()
	// A server is opened the same way, as in "grpc://127.0.0.1:8001/fraud".
	m, err := backend.Open(ctx, "../examples/penguins.json", backend.Options{})
	check(err)
	defer func() { check(m.Close()) }()

	// The model can now be given to pipeline.Run.
	for _, feature := range m.Spec().Inputs[0].Features {
		fmt.Println(feature.Name, feature.Categories)
	}
	// Output:
	// island [Biscoe Dream Torgersen]
	// bill_length_mm []
	// bill_depth_mm []
	// flipper_length_mm []
	// body_mass_g []
	// sex [female male]
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

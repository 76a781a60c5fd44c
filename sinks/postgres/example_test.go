package postgres_test

import (
	"context"
	"fmt"

	"github.com/volley-inference/volley/sinks/postgres"
)

// Open refuses a mistake at once. A server that is away is none: results wait for it.
func ExampleOpen() {
	config := postgres.Config{URL: "postgres://volley@127.0.0.1:1/shop", Key: []string{"id"}}
	_, err := postgres.Open(context.Background(), config)
	fmt.Println(err)

	config.Table = "scores"
	sink, err := postgres.Open(context.Background(), config)
	check(err)
	// The sink goes into pipeline.Config.Sinks, and is closed when the pipeline has returned.
	sink.Close()
	// Output: name the table, as in postgres://HOST/DATABASE?table=scores
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

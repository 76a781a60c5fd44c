package parquet_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/volley-inference/volley/sinks/internal/sinktest"
	"github.com/volley-inference/volley/sinks/parquet"
)

func ExampleOpen() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "scores")
	check(err)
	defer func() { check(os.RemoveAll(folder)) }()
	sink, err := parquet.Open(ctx, parquet.Config{Folder: folder})
	check(err)
	defer sink.Close()

	// The sink goes into pipeline.Config.Sinks, and the pipeline makes these calls.
	stored := make(chan error, 1)
	sink.Write(ctx, sinktest.Example(), func(err error) { stored <- err })
	sink.Flush()
	check(<-stored)

	files, err := os.ReadDir(folder)
	check(err)
	fmt.Println(len(files), filepath.Ext(files[0].Name()))
	// Output: 1 .parquet
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

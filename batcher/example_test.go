package batcher_test

import (
	"context"
	"fmt"
	"time"

	"github.com/volley-inference/volley/batcher"
)

func Example() {
	b := batcher.New[string](batcher.Config{MaxRows: 4, MaxDelay: time.Millisecond})
	check(b.Add(batcher.Range[string]{Source: "small", To: 1}))
	check(b.Add(batcher.Range[string]{Source: "large", To: 5}))
	for number := range 2 {
		batch, err := b.Next(context.Background(), nil)
		check(err)
		for _, rows := range batch {
			fmt.Printf("batch %d: rows %d..%d of %s\n", number, rows.From, rows.To, rows.Source)
		}
	}
	// Output:
	// batch 0: rows 0..1 of small
	// batch 0: rows 0..3 of large
	// batch 1: rows 3..5 of large
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

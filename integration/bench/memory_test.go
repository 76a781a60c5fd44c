//go:build real

package bench

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
)

// BenchmarkBacklogMemory has a model that takes 50 MB of messages a second.
func BenchmarkBacklogMemory(b *testing.B) {
	const messageBytes = 500_000
	payload := testkit.Stream(b,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "[0]"),
		testkit.Col("x", arrow.ListOf(arrow.PrimitiveTypes.Float32), "[[1"+strings.Repeat(",1", 29)+"]]"),
		testkit.Col("ballast", arrow.BinaryTypes.String, `["`+strings.Repeat("a", messageBytes)+`"]`))
	slow := worker("--model", waiter(b, 1), "--keep", "id", "--max-batch-size", "1")
	backlog := func(name string, bytes int) side {
		l := load{[][]byte{payload}, bytes / messageBytes, 1, []float32{30}}
		return side{name, func() float64 { return l.drain(b, slow).peakMB }}
	}
	takeTurns(b, "MB", backlog("200MB", 200e6), backlog("2GB", 2e9)).ratio(b, "2GB", "200MB")
}

package job

import (
	"context"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
)

func TestAJobWritesTheSameBytesOnAnyNumberOfCoresAndAfterAStop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	input, _ := numbers(t, 0, 25_000)
	for _, name := range []string{"out.parquet", "out.csv.gz", "out.jsonl.zst", "out.arrow"} {
		config := configFor(t, &doubler.Model{}, input)
		config.Settings.MaxBatchSize = 512
		config.File.Output = filepath.Join(t.TempDir(), name)
		config.File.Write.Kind, _ = format.KindOf(name)
		runtime.GOMAXPROCS(1)
		want, wantBytes := run(t, config)

		for _, cores := range []int{3, 32} {
			runtime.GOMAXPROCS(cores)
			ctx, stop := context.WithCancel(t.Context())
			stopped := config
			stopped.File.Progress = func(rows int64, _ float64) {
				if rows > 10_000 {
					stop()
				}
			}
			_, err := Run(ctx, stopped)
			testkit.WantError(t, err, "interrupted")

			got, gotBytes := run(t, config)
			testkit.Equal(t, name+" is the same", gotBytes == wantBytes, true)
			testkit.Equal(t, "the job was resumed", got.Resumed > 0, true)
			testkit.Equal(t, "histogram", got.Histogram, want.Histogram)
		}
	}
}

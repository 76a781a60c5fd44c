//go:build real

package bench

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
)

// besideScripts sets the worker beside the best of some ways to keep every core busy: a call on each with
// batches of these sizes, or one call on all. tolerance bounds the mean difference of a row's logits.
func besideScripts(b *testing.B, kind, model, file string, rows float64, sizes []string, tolerance string, flags ...string) {
	want, output := filepath.Join(b.TempDir(), "want.parquet"), filepath.Join(b.TempDir(), "out.parquet")
	peer := func(calls, size string) side {
		return side{"script-" + calls + "x" + size, func() float64 {
			return rows / timed(b, "python", "classify.py", kind, model, file, want, calls, size)
		}}
	}
	sides := []side{peer("1", "16")}
	for _, size := range sizes {
		sides = append(sides, peer(strconv.Itoa(runtime.NumCPU()), size))
	}
	worker := side{"worker", func() float64 {
		args := []string{"score", file, "--model", model, "--onnx-library", rig.Tool(b, "python"), "--json", "-o", output}
		summary := rig.Succeed(b, append(args, flags...)...)
		rig.Python(b, "py/classify.py", "compare", want, output, tolerance)
		return rows / gjson.Get(summary, "seconds").Num
	}}
	all := takeTurns(b, "rows/s", append(sides, worker)...)
	best := slices.MaxFunc(sides, func(a, b side) int { return cmp.Compare(median(all[a.name]), median(all[b.name])) })
	all.ratio(b, "worker", best.name)
}

// BenchmarkImages has JPEG files of ImageNet's size, and of a phone's.
func BenchmarkImages(b *testing.B) {
	for _, size := range []struct{ width, rows int }{{500, 200}, {4000, 48}} {
		b.Run(fmt.Sprint("Width", size.width), func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "photos.parquet")
			rig.Python(b, "py/classify.py", "write-photos", file, strconv.Itoa(size.rows), strconv.Itoa(size.width))
			besideScripts(b, "photos", rig.Tool(b, "resnet"), file, float64(size.rows), []string{"1", "4"}, "0.3")
		})
	}
}

func BenchmarkPairs(b *testing.B) {
	file := filepath.Join(b.TempDir(), "pairs.parquet")
	rig.Python(b, "py/classify.py", "write-pairs", file, "800")
	besideScripts(b, "pairs", rig.Tool(b, "reranker"), file, 800, []string{"4", "16"}, "1e-4", "--features", "query,passage")
}

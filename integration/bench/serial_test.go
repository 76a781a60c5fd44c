//go:build real

package bench

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/job"
	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/testkit"
)

// sideBySide finds the steps that several goroutines do at once: reading and encoding, binding,
// calls and their results, and Go's collector and scheduler. Every other sample counts as serial.
var sideBySide = regexp.MustCompile(`parallel\.takeSteps|parallel\.\(\*step|engine\.\(\*Engine\)\.decode\n|` +
	`scorer\.\(\*slot\)\.make|runtime\.(gcBgMarkWorker|mcall)`)

// BenchmarkSerialShare profiles a job in this process, from loading the model to the synced file.
func BenchmarkSerialShare(b *testing.B) {
	in := floatsFile(b)
	all := takeTurns(b, "of the CPU", side{"serial", func() float64 {
		profile, err := os.Create(filepath.Join(b.TempDir(), "cpu"))
		testkit.Must(b, err)
		output := filepath.Join(b.TempDir(), "out.parquet")
		testkit.Must(b, pprof.StartCPUProfile(profile))
		in.scoreHere(b, output)
		pprof.StopCPUProfile()
		testkit.Must(b, profile.Close())
		in.wantFile(b, output)
		return serialShare(b, profile.Name())
	}})
	share := median(all["serial"])
	b.ReportMetric(100*share, "serial-%")
	for _, cores := range []float64{8, 32} {
		b.ReportMetric(1/(share+(1-share)/cores), fmt.Sprint("allows-on-", cores))
	}
}

func (in input) scoreHere(b *testing.B, output string) {
	log := slog.New(slog.DiscardHandler)
	m, err := backend.Open(b.Context(), in.model, backend.Options{}, log)
	testkit.Must(b, err)
	sources, err := files.Find(b.Context(), in.file, format.IsTable)
	testkit.Must(b, err)
	_, err = job.Run(b.Context(), job.Config{
		Input: job.Input{Sources: sources, Spec: m.Spec(), Parts: stage.Parts{Model: m}},
		File:  tofile.Config{Output: output, Write: format.WriteOptions{Kind: format.Kind{Format: format.Parquet}}, Log: log},
	})
	testkit.Must(b, err)
	testkit.Must(b, m.Close())
}

func serialShare(b *testing.B, profile string) float64 {
	traces := rig.Run(b, exec.Command("go", "tool", "pprof", "-traces", profile)).Want(b, 0).Stdout
	var serial, all time.Duration
	for _, stack := range regexp.MustCompile(`-+\+-+`).Split(traces, -1)[1:] {
		words := strings.Fields(stack)
		if len(words) == 0 {
			continue
		}
		took, err := time.ParseDuration(words[0])
		testkit.Must(b, err)
		all += took
		if !sideBySide.MatchString(stack) {
			serial += took
		}
	}
	return serial.Seconds() / all.Seconds()
}

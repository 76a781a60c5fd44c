package job

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/dataset"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/number"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/pipeline"
)

// numbers has the rows from..to, and wanted their scores.
func numbers(t *testing.T, from, to int) (path, wanted string) {
	var input, output strings.Builder
	for x := from; x < to; x++ {
		fmt.Fprintf(&input, "%d,%d\n", x, x)
		fmt.Fprintf(&output, "%d,%d,\n", x, 2*x)
	}
	return testkit.WriteFile(t, "in.csv", "id,x\n"+input.String()), output.String()
}

func configFor(t *testing.T, m model.Model, inputs ...string) Config {
	sources, err := dataset.Find(t.Context(), inputs)
	testkit.Must(t, err)
	return Config{
		Pipeline: pipeline.Config{Model: m, MaxBatchSize: 16, Concurrency: 4},
		Sources:  sources,
		Output:   filepath.Join(t.TempDir(), "out.csv"),
		Write:    format.WriteOptions{Kind: format.Kind{Format: format.CSV}},
		Log:      slog.New(slog.DiscardHandler),
	}
}

func run(t *testing.T, config Config) (*Summary, string) {
	t.Helper()
	summary, err := Run(t.Context(), config)
	testkit.Must(t, err)
	left, err := os.ReadDir(filepath.Dir(config.Output))
	testkit.Must(t, err)
	testkit.Equal(t, "files beside the output", len(left)-1, 0)
	return summary, strings.TrimPrefix(string(testkit.ReadFile(t, config.Output)), "id,y,_error\n")
}

// bothWays runs a test without a broker, and through one.
func bothWays(t *testing.T, test func(t *testing.T, js jetstream.JetStream)) {
	t.Run("here", func(t *testing.T) { test(t, nil) })
	t.Run("through a broker", func(t *testing.T) { test(t, natstest.Start(t).JetStream) })
}

func TestRowsKeepTheirOrderThoughTheFirstAreScoredLast(t *testing.T) {
	bothWays(t, func(t *testing.T, js jetstream.JetStream) {
		first, wantFirst := numbers(t, 0, 1000)
		empty, _ := numbers(t, 0, 0)
		second, wantSecond := numbers(t, 1000, 1500)
		overtaken := make(chan struct{})
		m := &doubler.Model{Fault: func(_ context.Context, _ int64, xs []int64) (string, error) {
			if slices.Contains(xs, 100) {
				<-overtaken
			}
			if slices.Contains(xs, 400) {
				close(overtaken)
			}
			return "", nil
		}}
		config := configFor(t, m, first, empty, second)
		config.Pipeline.JetStream = js
		summary, got := run(t, config)
		testkit.Equal(t, "output", got, wantFirst+wantSecond)
		testkit.Equal(t, "scored", summary.Scored, 1500)
	})
}

func TestAFailedRowKeepsItsPlaceAndNamesItsLine(t *testing.T) {
	bothWays(t, func(t *testing.T, js jetstream.JetStream) {
		input := testkit.WriteFile(t, "in.csv", "id,x\n\"a\nb\",1\nc,-1\nd,\ne,4\n")
		config := configFor(t, &doubler.Model{}, input)
		config.Pipeline.JetStream = js
		summary, got := run(t, config)
		testkit.WantText(t, got, "\"a\nb\",2,\nc,,", "in.csv line 4: the model fails on this row", "in.csv line 5: ", "\ne,8,\n")
		testkit.Equal(t, "scored, failed and nulls", [3]int64{summary.Scored, summary.Failed, summary.Nulls["x"]}, [3]int64{2, 2, 1})
	})
}

func TestARowOfTenMegabytesNeedsNoSetting(t *testing.T) {
	large := strings.Repeat("x", 10<<20)
	config := configFor(t, &doubler.Model{}, testkit.WriteFile(t, "in.csv", "id,x\na,1\n"+large+",2\nb,3\n"))
	_, got := run(t, config)
	testkit.Equal(t, "output", got, "a,2,\n"+large+",4,\nb,6,\n")

	config.Pipeline.JetStream = natstest.Start(t).JetStream
	_, err := Run(t.Context(), config)
	testkit.WantError(t, err, "in.csv line 3 does not fit in a message", "without --nats")
}

// interrupt stops a job once it has written so many rows.
func interrupt(t *testing.T, config Config, rows int64) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.Progress = func(written int64, _ float64) {
		if written >= rows {
			cancel()
		}
	}
	_, err := Run(ctx, config)
	testkit.WantError(t, err, "interrupted", "goes on from there")
}

func TestAnInterruptedJobGoesOnInAnyFileAndEitherWay(t *testing.T) {
	first, wantFirst := numbers(t, 0, 1000)
	second, wantSecond := numbers(t, 1000, 5000)
	bothWays(t, func(t *testing.T, js jetstream.JetStream) {
		for _, rows := range []int64{1, 500, 1000, 1001, 2000} {
			m := &doubler.Model{}
			config := configFor(t, m, first, second)
			interrupt(t, config, rows)
			m.Rows.Store(0)
			config.Pipeline.JetStream = js
			summary, got := run(t, config)
			testkit.Equal(t, "output", got, wantFirst+wantSecond)
			testkit.Equal(t, "rows", summary.Rows, 5000)
			testkit.Equal(t, "rows scored by the second run", m.Rows.Load(), 5000-summary.Resumed)
			testkit.Equal(t, "most of the work was kept", summary.Resumed >= rows*9/10, true)
		}
	})
}

func versioned(version string) *doubler.Model {
	return &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return version, nil }}
}

func TestAJobStartsAfreshUnderAnotherVersion(t *testing.T) {
	input, want := numbers(t, 0, 5000)
	config := configFor(t, versioned("1"), input)
	interrupt(t, config, 1000)
	config.Pipeline.Model = versioned("2")
	summary, got := run(t, config)
	testkit.Equal(t, "output", got, want)
	testkit.Equal(t, "resumed", summary.Resumed, 0)
	testkit.Equal(t, "version", summary.ModelVersion, "2")
}

func TestAJobThatFailsLeavesTheOldOutput(t *testing.T) {
	input, _ := numbers(t, 0, 100)
	m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return "", model.ErrMisconfigured }}
	config := configFor(t, m, input)
	testkit.Must(t, os.WriteFile(config.Output, []byte("old"), 0o600))
	_, err := Run(t.Context(), config)
	testkit.WantError(t, err, "misconfigured")
	testkit.Equal(t, "output", string(testkit.ReadFile(t, config.Output)), "old")
}

// badFirst has so many rows that the model fails on, and then 100 good ones.
func badFirst(rows int) string {
	var text strings.Builder
	text.WriteString("id,x\n")
	for id := range rows + 100 {
		fmt.Fprintf(&text, "%d,%d\n", id, id-rows)
	}
	return text.String()
}

// inProcess has no cache, which spares the test the waits that allow for one.
type inProcess struct{ doubler.Model }

func (m *inProcess) Spec() model.Spec {
	spec := m.Model.Spec()
	spec.Computes = true
	return spec
}

func TestGoodRowsBehindMoreBadOnesThanAJobHolds(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector this takes minutes")
	}
	const bad = 5000
	for _, isPipe := range []bool{false, true} {
		config := configFor(t, &inProcess{}, testkit.WriteFile(t, "in.csv", badFirst(bad)))
		config.Sources[0].Once = isPipe
		config.Pipeline.GiveUpAfter = time.Minute
		summary, got := run(t, config)
		testkit.Equal(t, "scored and failed", [2]int64{summary.Scored, summary.Failed}, [2]int64{100, bad})
		testkit.WantText(t, got, "\n5000,0,\n5001,2,\n", "\n5099,198,\n")
	}
}

func TestAnInputThatIsOverwrittenEndsTheJob(t *testing.T) {
	input, _ := numbers(t, 0, 400_000)
	other, _ := numbers(t, 400_000, 900_000)
	config := configFor(t, &doubler.Model{}, input)
	overwrite := sync.OnceValue(func() error { return os.WriteFile(input, testkit.ReadFile(t, other), 0o600) })
	config.Progress = func(int64, float64) { _ = overwrite() }
	_, err := Run(t.Context(), config)
	testkit.Must(t, overwrite())
	testkit.WantError(t, err, "in.csv", "changed while it was being read")
}

// halver answers with integers for as long as they hold its values, as pandas would.
type halver struct{}

func (halver) Spec() model.Spec {
	return model.Spec{Inputs: []model.TensorSpec{{Name: "x", Type: model.Int64}}}
}

func (halver) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	xs := slices.Clone(model.Values[int64](inputs[0]))
	if at := slices.Index(xs, 700); at >= 0 {
		var ys []float64
		for _, x := range xs {
			ys = append(ys, float64(x))
		}
		ys[at] = 2.5
		return model.Reply{Outputs: []model.Tensor{model.NewTensor("y", ys)}}, nil
	}
	return model.Reply{Outputs: []model.Tensor{model.NewTensor("y", xs)}}, nil
}

func TestAFileWidensWhenAnUndeclaredOutputDoes(t *testing.T) {
	input, _ := numbers(t, 0, 1000)
	for _, kind := range []format.Format{format.Parquet, format.ArrowFile, format.ArrowStream, format.CSV} {
		config := configFor(t, halver{}, input)
		config.Pipeline.Concurrency = 1
		config.Write.Format = kind
		summary, _ := run(t, config)
		testkit.Equal(t, "errors", summary.Errors, []ErrorCount{})

		written, err := dataset.Find(t.Context(), []string{config.Output})
		testkit.Must(t, err)
		reader, err := format.Open(written[0], format.ReadOptions{})
		testkit.Must(t, err)
		var ys []float64
		for chunk, err := reader.Next(); err == nil; chunk, err = reader.Next() {
			for row := range chunk.Rows {
				y, _ := number.Parse(table.AppendText(nil, &chunk.Columns[1], row))
				ys = append(ys, y.Float64())
			}
		}
		reader.Close()
		testkit.Equal(t, string(kind), []float64{float64(len(ys)), ys[1], ys[699], ys[700], ys[999]}, []float64{1000, 1, 699, 2.5, 999})
	}
}

func TestAJSONFileIsReadThroughOnlyTwice(t *testing.T) {
	text := strings.Repeat(`{"id": 1, "x": 1, "note": "`+strings.Repeat("a", 4000)+`"}`+"\n", 2000)
	config := configFor(t, &doubler.Model{}, testkit.WriteFile(t, "in.jsonl", text))
	var read atomic.Int64
	open := config.Sources[0].Open
	config.Sources[0].Open = func() (files.File, error) {
		file, err := open()
		return countedFile{file, &read}, err
	}
	run(t, config)
	if times := float64(read.Load()) / float64(len(text)); times > 2.3 {
		t.Fatalf("it was read %.1f times", times)
	}
}

type countedFile struct {
	files.File
	bytes *atomic.Int64
}

func (f countedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.bytes.Add(int64(n))
	return n, err
}

// classifier has numbers for labels, as a Python model that was trained on 0 and 1.
type classifier struct{ halver }

func (classifier) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	rows := inputs[0].Shape[0]
	return model.Reply{Outputs: []model.Tensor{
		model.NewTensor("prediction", make([]int64, rows)),
		model.NewTensor("predict_proba", slices.Repeat([]float64{0.75}, rows)),
	}}, nil
}

func TestTheHistogramShowsProbabilitiesAndNotLabels(t *testing.T) {
	input, _ := numbers(t, 0, 10)
	summary, _ := run(t, configFor(t, classifier{}, input))
	testkit.Equal(t, "the column", summary.Histogram.Column, "predict_proba")
}

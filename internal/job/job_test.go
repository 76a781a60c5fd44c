package job

import (
	"context"
	"crypto/rand"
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

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/files/dataset"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/output/tofile"
	"github.com/volley-inference/volley/internal/plan"
	report "github.com/volley-inference/volley/internal/report/summary"
	"github.com/volley-inference/volley/internal/stage"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/number"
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
		Input: Input{
			Sources:  sources,
			Spec:     m.Spec(),
			Parts:    stage.Parts{Model: m},
			Settings: plan.Settings{MaxBatchSize: 16, Concurrency: 4},
		},
		File: tofile.Config{
			Output: filepath.Join(t.TempDir(), "out.csv"),
			Write:  format.WriteOptions{Kind: format.Kind{Format: format.CSV}},
			Log:    slog.New(slog.DiscardHandler),
		},
	}
}

func run(t *testing.T, config Config) (*report.Summary, string) {
	t.Helper()
	summary, err := Run(t.Context(), config)
	testkit.Must(t, err)
	left, err := os.ReadDir(filepath.Dir(config.File.Output))
	testkit.Must(t, err)
	testkit.Equal(t, "nothing is beside the output, but the state of a failed job", len(left)-1 <= min(1, int(summary.Failed)), true)
	return summary, strings.TrimPrefix(string(testkit.ReadFile(t, config.File.Output)), "id,y,_error\n")
}

// throughWorkers leaves the scoring to a pipeline of the same model, unless js is nil.
func throughWorkers(t *testing.T, config Config, js jetstream.JetStream) Config {
	if js == nil {
		return config
	}
	started := make(chan struct{})
	workers := pipeline.Config{JetStream: js, Model: config.Parts.Model, Name: "m" + rand.Text(), MaxBatchSize: 16, Concurrency: 4}
	workers.Logger = config.File.Log
	workers.DrainTimeout = time.Millisecond
	workers.Started = func(func() pipeline.Status) { close(started) }
	var running sync.WaitGroup
	running.Go(func() { _ = pipeline.Run(t.Context(), workers) })
	t.Cleanup(running.Wait)
	<-started
	config.Parts = stage.Parts{JetStream: js}
	config.Route.Name = workers.Name
	config.Settings.MaxBatchSize = 64
	return config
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
		config = throughWorkers(t, config, js)
		summary, got := run(t, config)
		testkit.Equal(t, "output", got, wantFirst+wantSecond)
		testkit.Equal(t, "scored", summary.Scored, 1500)
	})
}

func TestAFailedRowKeepsItsPlaceAndNamesItsLine(t *testing.T) {
	bothWays(t, func(t *testing.T, js jetstream.JetStream) {
		input := testkit.WriteFile(t, "in.csv", "id,x\n\"a\nb\",1\nc,-1\nd,\ne,4\n")
		config := configFor(t, &doubler.Model{}, input)
		config = throughWorkers(t, config, js)
		summary, got := run(t, config)
		testkit.WantText(t, got, "\"a\nb\",2,\nc,,", "in.csv line 4: the model fails on this row", "in.csv line 5: ", "\ne,8,\n")
		testkit.Equal(t, "scored and failed", [2]int64{summary.Scored, summary.Failed}, [2]int64{2, 2})
		// Only the workers know the model's features.
		testkit.Equal(t, "a null is counted", summary.Nulls["x"] == 1, js == nil)
	})
}

func TestARowOfTenMegabytesNeedsNoSetting(t *testing.T) {
	large := strings.Repeat("x", 10<<20)
	config := configFor(t, &doubler.Model{}, testkit.WriteFile(t, "in.csv", "id,x\na,1\n"+large+",2\nb,3\n"))
	_, got := run(t, config)
	testkit.Equal(t, "output", got, "a,2,\n"+large+",4,\nb,6,\n")

	config = throughWorkers(t, config, natstest.Start(t).JetStream)
	_, err := Run(t.Context(), config)
	testkit.WantError(t, err, "in.csv line 3 does not fit in a message", "give the model's address")
}

// interrupt stops a job once it has written so many rows.
func interrupt(t *testing.T, config Config, rows int64) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.File.Progress = func(written int64, _ float64) {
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
			config = throughWorkers(t, config, js)
			summary, got := run(t, config)
			testkit.Equal(t, "output", got, wantFirst+wantSecond)
			testkit.Equal(t, "rows", summary.Rows, 5000)
			again := m.Rows.Load() - (5000 - summary.Resumed)
			testkit.Equal(t, "only the first rows were scored again, to tell the model", 0 <= again && again <= 64, true)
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
	config.Parts.Model = versioned("2")
	summary, got := run(t, config)
	testkit.Equal(t, "output", got, want)
	testkit.Equal(t, "resumed", summary.Resumed, 0)
	testkit.Equal(t, "version", summary.ModelVersion, "2")
}

func TestAJobThatFailsLeavesTheOldOutput(t *testing.T) {
	input, _ := numbers(t, 0, 100)
	m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return "", model.ErrMisconfigured }}
	config := configFor(t, m, input)
	testkit.Must(t, os.WriteFile(config.File.Output, []byte("old"), 0o600))
	_, err := Run(t.Context(), config)
	testkit.WantError(t, err, "misconfigured")
	testkit.Equal(t, "output", string(testkit.ReadFile(t, config.File.Output)), "old")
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
	spec.Runs = model.InProcess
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
		config.Settings.GiveUpAfter = time.Minute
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
	config.File.Progress = func(int64, float64) { _ = overwrite() }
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
		config.Settings.Concurrency = 1
		config.File.Write.Format = kind
		summary, _ := run(t, config)
		testkit.Equal(t, "errors", summary.Errors, []report.ErrorCount{})

		written, err := dataset.Find(t.Context(), []string{config.File.Output})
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

func TestAnInterruptedJobGoesOnWithItsWindowsAndSkippedRows(t *testing.T) {
	first, _ := numbers(t, 0, 1000)
	second, _ := numbers(t, 1000, 5000)
	want := "id,y,seen,_error\n"
	for x := 1; x < 5000; x += 2 {
		want += fmt.Sprintf("%d,%d,%d,\n", x, 2*x, min(x, 600)+1)
	}
	config := configFor(t, &doubler.Model{}, first, second)
	config.Settings.Expressions = plan.Expressions{
		Windows: []string{"w=ORDER BY to_timestamp(id) RANGE INTERVAL 10 MINUTES PRECEDING"},
		Where:   "id % 2 = 1",
		Select:  "id, y, count(*) OVER w AS seen",
	}
	interrupt(t, config, 1500)
	summary, got := run(t, config)
	testkit.Equal(t, "output", got, want)
	testkit.Equal(t, "rows", []int64{summary.Rows, summary.Scored, summary.SkippedRows}, []int64{5000, 2500, 2500})
	testkit.Equal(t, "it has resumed, and shows the scores", summary.Resumed > 1000 && summary.Histogram != nil, true)
}

func TestWindowsPastTheirMemoryEndTheJob(t *testing.T) {
	input, _ := numbers(t, 0, 150_000)
	config := configFor(t, &doubler.Model{}, input)
	config.Settings = plan.Settings{Memory: plan.MinMemory}
	config.Settings.Derive = []string{"seen=count(*) OVER w"}
	config.Settings.Windows = []string{"w=PARTITION BY id ORDER BY to_timestamp(id) RANGE INTERVAL 1 WEEK PRECEDING"}
	_, err := Run(t.Context(), config)
	testkit.WantError(t, err, "fills their share of Config.Memory")

	config.Settings.Windows[0] = strings.Replace(config.Settings.Windows[0], "WEEK", "HOUR", 1)
	summary, _ := run(t, config)
	testkit.Equal(t, "rows scored, as old keys are dropped", summary.Scored, 150_000)
}

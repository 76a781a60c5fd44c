package parquet

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/sinktest"
)

func open(t *testing.T, config Config) (sinks.Closer, string) {
	config.Folder = filepath.Join(t.TempDir(), "scores")
	sink, err := Open(t.Context(), config)
	testkit.Must(t, err)
	t.Cleanup(sink.Close)
	return sink, config.Folder
}

// contents has the Arrow library read each file.
func contents(t *testing.T, folder string) (files []string) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Must(t, err)
	for _, path := range paths {
		_, lines := testkit.ReadParquet(t, path)
		files = append(files, lines)
	}
	slices.Sort(files)
	return files
}

func TestAResultIsAnsweredOnlyWhenItsFileIsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, folder := open(t, Config{})
		answer := sinktest.Write(sink, sinktest.Result(t, 3, `["a","b"]`, `[0.5,null]`, `[null,"bad"]`))
		time.Sleep(time.Minute - 1)
		synctest.Wait()
		testkit.Equal(t, "answers and files before roll_age", len(answer)+len(contents(t, folder)), 0)
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		testkit.Equal(t, "answers", len(answer), 1)
		testkit.Must(t, <-answer)
		origin := `"_source_sequence":3,"_source_time":"2026-01-01 00:00:03Z"`
		testkit.Equal(t, "files", contents(t, folder), []string{
			`{"_error":null,"_model_version":"7","_source_row":0,` + origin + `,"id":"a","score":0.5}` + "\n" +
				`{"_error":"bad","_model_version":"7","_source_row":1,` + origin + `,"id":"b","score":null}` + "\n",
		})
	})
}

func TestFilesRollBySizeAndLoseNoRow(t *testing.T) {
	sink, folder := open(t, Config{RollSize: 4 << 10, RollAge: time.Hour})
	var answers []<-chan error
	for sequence := range 1000 {
		ids := fmt.Sprintf(`["row %d"]`, sequence)
		answers = append(answers, sinktest.Write(sink, sinktest.Result(t, sequence, ids, "[1]", "[null]")))
	}
	testkit.Must(t, <-answers[0])
	sink.Flush()
	for _, answer := range answers[1:] {
		testkit.Must(t, <-answer)
	}
	files := contents(t, folder)
	lines := slices.Compact(slices.Sorted(strings.Lines(strings.Join(files, ""))))
	testkit.Equal(t, "there are several files", len(files) > 1, true)
	testkit.Equal(t, "different rows", len(lines), 1000)
}

func TestResultsOfOtherTypesGetAFileOfTheirOwn(t *testing.T) {
	sink, folder := open(t, Config{})
	other := sinks.Result{Kept: 1, Data: testkit.Stream(t,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "[5]"), testkit.Col("_error", arrow.BinaryTypes.String, "[null]"))}
	first := sinktest.Write(sink, sinktest.Result(t, 1, `["a"]`, "[1]", "[null]"))
	second := sinktest.Write(sink, other)
	sink.Flush()
	testkit.Must(t, <-first)
	testkit.Must(t, <-second)
	files := contents(t, folder)
	testkit.Equal(t, "files", len(files), 2)
	testkit.WantText(t, strings.Join(files, ""), `"id":5`, `"id":"a"`)
}

func TestAFolderThatCannotBeWrittenIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, folder := open(t, Config{Logger: slog.New(slog.DiscardHandler)})
		testkit.Must(t, os.Remove(folder))
		testkit.Must(t, os.WriteFile(folder, nil, 0o600))
		answer := sinktest.Write(sink, sinktest.Result(t, 1, `["a"]`, "[1]", "[null]"))
		time.Sleep(10 * time.Minute)
		testkit.Equal(t, "answers", len(answer), 0)
		testkit.WantError(t, sink.(sinks.Troubled).Problem(), "scores")

		testkit.Must(t, os.Remove(folder))
		testkit.Must(t, <-answer)
		testkit.Must(t, sink.(sinks.Troubled).Problem())
		testkit.Equal(t, "files", len(contents(t, folder)), 1)
	})
}

// delivery is a result that a pipeline's consumer would give.
func delivery(t *testing.T, sequence int) sinks.Result {
	r := sinktest.Result(t, sequence, fmt.Sprintf(`["row %d"]`, sequence), "[1]", "[null]")
	r.Scope = "consumer"
	return r
}

func storeAll(t *testing.T, folder string, results ...sinks.Result) {
	sink, err := Open(t.Context(), Config{Folder: folder})
	testkit.Must(t, err)
	defer sink.Close()
	var answers []<-chan error
	for _, r := range results {
		answers = append(answers, sinktest.Write(sink, r))
	}
	sink.Flush()
	for _, answer := range answers {
		testkit.Must(t, <-answer)
	}
}

func rowsIn(t *testing.T, folder string) (all, different int) {
	lines := slices.Sorted(strings.Lines(strings.Join(contents(t, folder), "")))
	return len(lines), len(slices.Compact(lines))
}

func TestWorkersThatRaceOverTheSameMessagesStoreEachOnce(t *testing.T) {
	folder := t.TempDir()
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			for round := range 5 {
				var results []sinks.Result
				for i := range 30 {
					results = append(results, delivery(t, 1+(worker*7+round*20+i*(1+worker%2*2))%100))
				}
				storeAll(t, folder, results...)
			}
		})
	}
	workers.Wait()
	all, different := rowsIn(t, folder)
	testkit.Equal(t, "rows, and different ones", []int{all, different}, []int{100, 100})
	staged, _ := filepath.Glob(filepath.Join(folder, own, "*"+stagedEnding))
	testkit.Equal(t, "staged files", len(staged), 0)
}

func TestAFileThatItsWriterNeverShowedIsShownByTheNext(t *testing.T) {
	folder := t.TempDir()
	storeAll(t, folder, delivery(t, 1))
	shown, _ := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Must(t, os.Rename(shown[0], filepath.Join(folder, own, filepath.Base(shown[0])+stagedEnding)))
	storeAll(t, folder, delivery(t, 1))
	all, _ := rowsIn(t, folder)
	testkit.Equal(t, "rows", all, 1)
}

func TestANewStreamOrConsumerIsNotTakenForARepeat(t *testing.T) {
	folder := t.TempDir()
	storeAll(t, folder, delivery(t, 1), delivery(t, 2))
	ofNewStream := func(sequence int) sinks.Result {
		r := delivery(t, sequence)
		r.Source.Time = r.Source.Time.Add(time.Hour)
		return r
	}
	storeAll(t, folder, ofNewStream(2))
	storeAll(t, folder, ofNewStream(1))
	ofNewConsumer := ofNewStream(1)
	ofNewConsumer.Scope = "another"
	storeAll(t, folder, ofNewConsumer)
	all, _ := rowsIn(t, folder)
	testkit.Equal(t, "rows", all, 5)
}

func TestTheFirstFileHasEveryColumnInItsWidestType(t *testing.T) {
	folder := t.TempDir()
	sequence := 0
	event := func(column testkit.Column) sinks.Result {
		sequence++
		r := delivery(t, sequence)
		r.Data = testkit.Stream(t, column, testkit.Col("_error", arrow.BinaryTypes.String, "[null]"))
		return r
	}
	storeAll(t, folder, event(testkit.Col("a", arrow.PrimitiveTypes.Int64, "[1]")), event(testkit.Col("b", arrow.Null, "[null]")))
	storeAll(t, folder, event(testkit.Col("a", arrow.PrimitiveTypes.Float64, "[1.5]")))
	storeAll(t, folder, event(testkit.Col("b", arrow.BinaryTypes.String, `["x"]`)))
	paths, _ := filepath.Glob(filepath.Join(folder, "*.parquet"))
	testkit.Equal(t, "files", len(paths), 3)
	first, _ := testkit.ReadParquet(t, paths[0])
	testkit.WantText(t, first.String(), "a: type=float64", "b: type=utf8")
}

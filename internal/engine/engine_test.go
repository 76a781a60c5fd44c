package engine_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/engine/enginetest"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/testkit"
)

const drainTimeout = 20 * time.Second

// stage passes a table on as the result, after a delay.
type stage struct {
	delay time.Duration
	// grow is the memory that it adds to each work.
	grow int

	mu     sync.Mutex
	demand engine.Demand
	seen   []int
}

func newStage(delay time.Duration) *stage {
	return &stage{delay: delay, demand: engine.Demand{Rows: 32, BatchRows: 8}}
}

func (s *stage) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, w.Origin.(int))
	w.Grow(s.grow)
	go func() {
		select {
		case <-time.After(s.delay):
			w.Result.Table = w.Table
			w.Settle(w.Rows())
			done(w)
		case <-ctx.Done():
		}
	}()
}

func (s *stage) Demand() engine.Demand {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.demand
}

func (s *stage) change(change func(*engine.Demand)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.demand)
}

func (s *stage) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.seen)
}

func (s *stage) Drain()                           {}
func (s *stage) Run(context.Context, func(error)) {}

func messages(t *testing.T, count, bytes int) [][]byte {
	row := `["` + strings.Repeat("x", bytes) + `"]`
	return slices.Repeat([][]byte{testkit.Stream(t, testkit.Col("s", arrow.BinaryTypes.String, row))}, count)
}

type running struct {
	*engine.Engine
	cancel func()
	wait   func() error
}

func start(t *testing.T, source engine.Source, output engine.Output, stages ...engine.Stage) running {
	e := engine.New(engine.Config{
		Source:       source,
		Stages:       stages,
		Output:       output,
		MaxBytes:     4 << 20,
		DrainTimeout: drainTimeout,
		Metrics:      metrics.NewSet("test"),
	})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- e.Run(ctx) }()
	wait := sync.OnceValue(func() error { return <-ended })
	t.Cleanup(func() { _ = wait() })
	return running{e, cancel, wait}
}

func pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

func TestEachWorkPassesEveryStageOnceAndIsAcked(t *testing.T) {
	for _, bytes := range []int{1, 100 << 10} {
		synctest.Test(t, func(t *testing.T) {
			source, output := enginetest.NewSource(messages(t, 500, bytes)...).End(), &enginetest.Output{}
			first, second := newStage(time.Millisecond), newStage(time.Second)
			e := start(t, source, output, first, second)
			testkit.Must(t, e.wait())
			for _, s := range []*stage{first, second} {
				slices.Sort(s.seen)
				testkit.Equal(t, "works and different ones", [2]int{len(s.seen), len(slices.Compact(s.seen))}, [2]int{500, 500})
			}
			testkit.Equal(t, "acked", source.Acked.Load(), 500)
			testkit.Equal(t, "progress", e.Progress(), engine.Progress{Scored: 500})
		})
	}
}

func TestUnreadableWorkSkipsTheStagesAndIsStillStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, output, s := enginetest.NewSource([]byte("no Arrow")).End(), &enginetest.Output{}, newStage(0)
		testkit.Must(t, start(t, source, output, s).wait())
		testkit.WantError(t, output.All()[0].Err)
		testkit.Equal(t, "submitted and acked", [2]int{s.count(), int(source.Acked.Load())}, [2]int{0, 1})
	})
}

func TestNothingIsAckedBeforeItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, output := enginetest.NewSource(messages(t, 10, 1)...), &enginetest.Output{OnFlush: true}
		e := start(t, source, output, newStage(0))
		pass(time.Hour)
		testkit.Equal(t, "progress", e.Progress(), engine.Progress{Storing: 10})
		testkit.Equal(t, "acked", source.Acked.Load(), 0)
		e.cancel()
		testkit.Must(t, e.wait())
		testkit.Equal(t, "acked by the drain", source.Acked.Load(), 10)
	})
}

func TestASlowOutputIsFlushedBeforeItFillsTheSourcesLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := enginetest.NewSource(messages(t, 1000, 1)...).End()
		source.MaxWorks = 20
		testkit.Must(t, start(t, source, &enginetest.Output{OnFlush: true}, newStage(0)).wait())
		testkit.Equal(t, "acked", source.Acked.Load(), 1000)
	})
}

func TestAnOutputsErrorStopsTheEngineAndAcksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := enginetest.NewSource(messages(t, 1, 1)...)
		err := start(t, source, &enginetest.Output{Err: errors.New("broken")}, newStage(0)).wait()
		testkit.WantError(t, err, "broken")
		testkit.Equal(t, "acked and handed back", [2]int64{source.Acked.Load(), source.HandedBack.Load()}, [2]int64{0, 1})
	})
}

func TestADrainEndsAtItsTimeout(t *testing.T) {
	for delay, acked := range map[time.Duration]int64{drainTimeout - 1: 1, drainTimeout + 1: 0} {
		synctest.Test(t, func(t *testing.T) {
			source := enginetest.NewSource(messages(t, 1, 1)...)
			e := start(t, source, &enginetest.Output{}, newStage(delay))
			synctest.Wait()
			e.cancel()
			testkit.Must(t, e.wait())
			testkit.Equal(t, "acked", source.Acked.Load(), acked)
			testkit.Equal(t, "handed back", source.HandedBack.Load(), 1-acked)
		})
	}
}

func TestADrainDoesNotWaitForAStalledStage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, s := enginetest.NewSource(messages(t, 1, 1)...), newStage(time.Hour)
		e := start(t, source, &enginetest.Output{}, s)
		synctest.Wait()
		s.change(func(d *engine.Demand) { d.Problem, d.Stalled = errors.New("away"), time.Minute })
		began := time.Now()
		e.cancel()
		testkit.Must(t, e.wait())
		testkit.Equal(t, "time", time.Since(began), 0)
		testkit.Equal(t, "handed back", source.HandedBack.Load(), 1)
	})
}

func TestNoMoreIsPulledThanTheStagesWant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := enginetest.NewSource(messages(t, 1000, 1)...)
		start(t, source, &enginetest.Output{}, newStage(time.Hour))
		pass(time.Minute)
		testkit.Equal(t, "pulled", source.Pulled.Load(), 32)
	})
}

func TestMemoryBoundsWhatIsReceivedAndWhatItGrowsBy(t *testing.T) {
	const eighth = 4 << 20
	synctest.Test(t, func(t *testing.T) {
		source := enginetest.NewSource(messages(t, 100, 1<<19)...)
		e := start(t, source, &enginetest.Output{}, newStage(time.Hour))
		pass(time.Minute)
		if held := e.Progress().Bytes; held > eighth || held < eighth/2 {
			t.Fatalf("%d bytes are held", held)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		s := newStage(time.Hour)
		s.grow = eighth / 4
		start(t, enginetest.NewSource(messages(t, 100, 1)...), &enginetest.Output{}, s)
		pass(time.Minute)
		testkit.Equal(t, "works that were decoded", s.count(), 4)
	})
}

func TestASampleGoesThroughTheStagesAndIsNeitherStoredNorAcked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, output := enginetest.NewSource(messages(t, 100, 1)...), &enginetest.Output{}
		first, second := newStage(time.Hour), newStage(time.Second)
		e := start(t, source, output, first, second)
		pass(time.Second)
		before := e.Progress()
		first.delay = 0
		e.Sample(t.Context())
		testkit.Equal(t, "works at the second stage", second.seen, []int{-1})
		testkit.Equal(t, "progress", e.Progress(), before)
		testkit.Equal(t, "stored, and pulled", [2]int{len(output.All()), int(source.Pulled.Load())}, [2]int{0, 64})
	})
}

func TestTheEngineAndTheScorerKnowNoBroker(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "-test", "./...", "../stage/scorer/...").Output()
	testkit.Must(t, err)
	testkit.WantText(t, string(packages), "volley/internal/stage/scorer/isolate")
	for name := range strings.Lines(string(packages)) {
		if strings.Contains(name, "nats-io") {
			t.Errorf("they depend on %s", name)
		}
	}
}

// lagging passes the first work, and keeps the others.
type lagging struct{ *stage }

func (l lagging) Submit(ctx context.Context, w *engine.Work, done func(*engine.Work)) {
	if w.Origin == 0 {
		l.stage.Submit(ctx, w, done)
	}
}

func TestADrainStoresWhatIsScoredThoughOtherWorkIsStuck(t *testing.T) {
	for _, stalled := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			source, s := enginetest.NewSource(messages(t, 2, 1)...), newStage(0)
			e := start(t, source, &enginetest.Output{OnFlush: true}, lagging{s})
			pass(time.Second)
			s.change(func(d *engine.Demand) { d.Stalled = stalled })
			e.cancel()
			testkit.Must(t, e.wait())
			testkit.Equal(t, "acked and handed back", [2]int64{source.Acked.Load(), source.HandedBack.Load()}, [2]int64{1, 1})
		})
	}
}

// blocked takes no work.
type blocked struct{ enginetest.Output }

func (*blocked) Store(ctx context.Context, _ *engine.Work, _ func(*engine.Work, error)) { <-ctx.Done() }

func TestWorkThatAnOutputDoesNotTakeCountsAsStoring(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := start(t, enginetest.NewSource(messages(t, 3, 1)...), &blocked{}, newStage(0))
		pass(time.Second)
		testkit.Equal(t, "scoring and storing", [2]int{e.Progress().Scoring, e.Progress().Storing}, [2]int{0, 3})
	})
}

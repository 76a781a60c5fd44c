package batcher

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/testkit"
)

type row struct{ source, index, bytes int }

func rowsOf(ranges ...Range[int]) (rows []row, bytes int) {
	for _, r := range ranges {
		for i := r.From; i < r.To; i++ {
			rows = append(rows, row{r.Source, i, r.RowBytes})
			bytes += r.RowBytes
		}
	}
	return rows, bytes
}

func TestEveryRowLeavesOnceInOrderWithinBounds(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		config := Config{MaxRows: rapid.IntRange(1, 70).Draw(t, "rows"), MaxBytes: rapid.IntRange(1, 900).Draw(t, "bytes")}
		b := New[int](config)
		var queued []row
		takeOne := func() {
			batch, err := b.Next(context.Background(), nil)
			testkit.Must(t, err)
			rows, bytes := rowsOf(batch...)
			if len(rows) == 0 || len(rows) > config.MaxRows || bytes > config.MaxBytes {
				t.Fatalf("batch of %d rows and %d bytes under %+v", len(rows), bytes, config)
			}
			if len(rows) > len(queued) || !slices.Equal(rows, queued[:len(rows)]) {
				t.Fatalf("got %v from %v", rows, queued)
			}
			queued = queued[len(rows):]
			if len(queued) > 0 && len(rows) < config.MaxRows && bytes+queued[0].bytes <= config.MaxBytes {
				t.Fatalf("a waiting row would have fitted")
			}
		}
		for source := range rapid.IntRange(1, 40).Draw(t, "ranges") {
			from := rapid.IntRange(0, 9).Draw(t, "from")
			r := Range[int]{source, from, from + rapid.IntRange(0, 200).Draw(t, "count"), rapid.IntRange(0, config.MaxBytes).Draw(t, "size"), "", false}
			testkit.Must(t, b.Add(r))
			rows, _ := rowsOf(r)
			queued = append(queued, rows...)
			for len(queued) > 0 && rapid.Bool().Draw(t, "take") {
				takeOne()
			}
		}
		for len(queued) > 0 {
			takeOne()
		}
		if lane, _ := b.queue.next(time.Now()); lane != nil {
			t.Fatalf("rows are left that were never added")
		}
	})
}

// collect takes batches on several goroutines, and returns a function that
// gives the sizes taken so far, once all goroutines are at rest.
func collect(t *testing.T, b *Batcher[int], takers int) func() []int {
	var mu sync.Mutex
	var sizes []int
	for range takers {
		go func() {
			for {
				batch, err := b.Next(t.Context(), nil)
				if err != nil {
					return
				}
				rows, _ := rowsOf(batch...)
				mu.Lock()
				sizes = append(sizes, len(rows))
				mu.Unlock()
			}
		}()
	}
	return func() []int {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(sizes)
	}
}

func wantSizes(t *testing.T, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("batch sizes are %v, want %v", got, want)
	}
}

func TestDelayRunsFromTheOldestRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New[int](Config{MaxRows: 8, MaxDelay: time.Second})
		sizes := collect(t, b, 3)
		testkit.Must(t, b.Add(Range[int]{To: 1}))
		time.Sleep(time.Second - 1)
		testkit.Must(t, b.Add(Range[int]{To: 2}))
		wantSizes(t, sizes())
		time.Sleep(time.Nanosecond)
		wantSizes(t, sizes(), 3)
	})
}

func TestFullBatchesLeaveAtOnceAndTheRestWaits(t *testing.T) {
	for name, config := range map[string]Config{"rows": {MaxRows: 8}, "bytes": {MaxBytes: 85}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config.MaxDelay = time.Hour
				b := New[int](config)
				sizes := collect(t, b, 3)
				testkit.Must(t, b.Add(Range[int]{To: 5, RowBytes: 10}))
				wantSizes(t, sizes())
				testkit.Must(t, b.Add(Range[int]{To: 14, RowBytes: 10}))
				wantSizes(t, sizes(), 8, 8)
				b.Drain()
				wantSizes(t, sizes(), 8, 8, 3)
			})
		})
	}
}

func TestRowTooLargeForAnyBatchIsRefused(t *testing.T) {
	b := New[int](Config{MaxBytes: 100})
	testkit.WantError(t, b.Add(Range[int]{To: 1, RowBytes: 101}), "101 bytes", "100")
}

func TestCancelledCallerTakesNothing(t *testing.T) {
	b := New[int](Config{})
	testkit.Must(t, b.Add(Range[int]{To: 4}))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if batch, err := b.Next(ctx, nil); !errors.Is(err, context.Canceled) || len(batch) != 0 {
		t.Fatalf("got %v, %v", batch, err)
	}
	if batch, _ := b.Next(t.Context(), nil); batch[0].Rows() != 4 {
		t.Fatalf("got %v", batch)
	}
}

func TestGroupsNeverMixAndNoneStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New[int](Config{MaxRows: 4, MaxDelay: time.Second})
		next := func() (groups string) {
			batch, err := b.Next(t.Context(), nil)
			testkit.Must(t, err)
			for _, r := range batch {
				groups += strings.Repeat(r.Group, r.Rows())
			}
			return groups
		}
		for _, group := range "abbcbbbbbb" {
			testkit.Must(t, b.Add(Range[int]{To: 1, Group: string(group)}))
		}
		got := []string{next()}
		time.Sleep(time.Second)
		if got = append(got, next(), next(), next()); !slices.Equal(got, []string{"bbbb", "a", "bbbb", "c"}) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestARowAboveALoweredBoundTravelsAlone(t *testing.T) {
	b := New[int](Config{MaxBytes: 100})
	testkit.Must(t, b.Add(Range[int]{To: 2, RowBytes: 40}))
	testkit.Must(t, b.Add(Range[int]{To: 5, RowBytes: 10}))
	b.SetMaxBytes(30)
	for _, want := range []int{40, 40, 30, 20} {
		batch, err := b.Next(t.Context(), nil)
		testkit.Must(t, err)
		if _, bytes := rowsOf(batch...); bytes != want {
			t.Fatalf("got %d bytes, want %d", bytes, want)
		}
	}
}

func TestUrgentRowsGoFirstAndDelayNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := New[int](Config{MaxRows: 100, MaxDelay: time.Second}), time.Now()
		for source, isUrgent := range []bool{false, false, true, false, true} {
			testkit.Must(t, b.Add(Range[int]{Source: source, To: 1, IsUrgent: isUrgent}))
			time.Sleep(100 * time.Millisecond)
		}
		batch, err := b.Next(t.Context(), nil)
		testkit.Must(t, err)
		rows, _ := rowsOf(batch...)
		testkit.Equal(t, "rows", rows, []row{{source: 2}, {source: 4}, {source: 0}, {source: 1}, {source: 3}})
		testkit.Equal(t, "the wait of the oldest", time.Since(began), time.Second)
	})
}

package lookup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/engine/enginetest"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/table/result"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
)

// slowStore has a value for every key, and is there to be slow or silent on fake time.
type slowStore struct {
	silentUntil, stored time.Time
	padding             int

	mu            sync.Mutex
	fetches, keys int
}

func (s *slowStore) Check(context.Context) ([]byte, error) { return nil, nil }
func (s *slowStore) Close()                                {}

func (s *slowStore) Fetch(ctx context.Context, keys []string, entries []Entry) error {
	if time.Now().Before(s.silentUntil) {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(5 * time.Millisecond)
	for i, key := range keys {
		entries[i] = Entry{Value: fmt.Appendf(nil, `{"w":%s,"pad":"%s"}`, key, strings.Repeat("p", s.padding)), Time: s.stored}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetches++
	s.keys += len(keys)
	return nil
}

// asResult stands in for a model.
type asResult struct{ *Lookup }

func (asResult) Run(context.Context, func(error)) {}

func (asResult) Submit(_ context.Context, w *engine.Work, done func(*engine.Work)) {
	var picked pick.Picked
	layout := pick.New(pick.Config{Keep: []pick.Want{{Name: "id"}, {Name: "w"}}, MaxBytes: 1 << 20}).LayoutOf(w.Table.Schema)
	faults := make([]string, w.Rows())
	_ = layout.Pick(&picked, &w.Table.Batches[0], func(row int, reason string) { faults[row] = reason })
	var reasons table.Array
	reasons.Reset(table.NewField("_error", table.Utf8))
	for _, fault := range faults {
		reasons.AppendTextOrNull(fault)
	}
	columns := append(picked.Kept, reasons)
	w.Result = result.Table{Table: *table.New(table.FieldsOf(columns), nil, table.Batch{Rows: w.Rows(), Columns: columns})}
	done(w)
}

type run struct {
	*Lookup
	source *enginetest.Source
	output *enginetest.Output
	ended  chan error
}

func begin(t *testing.T, store *slowStore, config Config) run {
	config.Name, config.Key, config.NewStore = "slow", []pick.Want{{Name: "id"}}, func() Store { return store }
	config.AppendKeyValue = schema.AppendValue
	config.Logger, config.Metrics = slog.New(slog.DiscardHandler), metrics.Discard()
	config.MaxBytes = 1 << 20
	r := run{New(config), enginetest.NewSource(), &enginetest.Output{}, make(chan error, 1)}
	e := engine.New(engine.Config{Source: r.source, Stages: []engine.Stage{r.Lookup, asResult{r.Lookup}}, Output: r.output, MaxBytes: 8 << 20, Metrics: config.Metrics})
	go func() { r.ended <- e.Run(t.Context()) }()
	return r
}

func (r run) send(wait time.Duration, messages ...[]byte) {
	r.source.Add(messages...)
	time.Sleep(wait)
	synctest.Wait()
}

func TestKeysAreFetchedInBatchesAndEachOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{}
		r := begin(t, store, Config{})
		r.send(time.Minute, doubler.Messages(t, 3000, 1)...)
		testkit.Equal(t, "keys, and whether in few fetches", fmt.Sprint(store.keys, store.fetches < 40), "3000 true")
		for _, stored := range r.output.All() {
			joined := testkit.ReadStream(t, stored.Result)
			joined.Want(t, "w", joined.Cells["id"][0])
		}
		same := doubler.Message(t, 7, 8)
		r.send(time.Minute, slices.Repeat([][]byte{same}, 500)...)
		testkit.Equal(t, "results, and whether few more keys", fmt.Sprint(len(r.output.All()), store.keys < 3020), "3500 true")
	})
}

func TestTheCacheLastsAsLongAsItIsAskedTo(t *testing.T) {
	for lifetime, want := range map[time.Duration]int{0: 4, 25 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			store := &slowStore{}
			r := begin(t, store, Config{Store: plan.Store{Cache: lifetime}, CacheBytes: 1 << 20})
			for range 4 {
				r.send(10*time.Second, doubler.Message(t, 1, 2))
			}
			testkit.Equal(t, "keys fetched", store.keys, want)
		})
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c := newCache(time.Hour, 1<<20)
	for i := range 10_000 {
		c.put([]string{fmt.Sprint(i)}, []Entry{{Value: make([]byte, 1000)}}, time.Now())
	}
	testkit.Equal(t, "it has under 1,000, and the newest", len(c.newer)+len(c.older) < 1000 && c.get("9999", time.Now()) != nil, true)
}

func TestAnEntryPastItsAgeIsMissingEvenInTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, &slowStore{stored: time.Now()}, Config{Store: plan.Store{MaxAge: time.Minute, Cache: time.Hour}, CacheBytes: 1 << 20})
		r.send(61*time.Second, doubler.Message(t, 1, 2))
		r.send(time.Second, doubler.Message(t, 1, 2))
		testkit.ReadStream(t, r.output.All()[0].Result).Want(t, "_error", testkit.Null)
		testkit.WantText(t, testkit.ReadStream(t, r.output.All()[1].Result).Cells["_error"][0], `key "1" is older than 1m0s`)
	})
}

func TestASilentStoreIsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, &slowStore{silentUntil: time.Now().Add(10 * time.Minute)}, Config{})
		r.send(4*time.Second, doubler.Message(t, 1, 2))
		for range 100 {
			testkit.Equal(t, "it is away", errors.Is(r.Demand().Problem, ErrAway), true)
			time.Sleep(time.Second)
		}
		testkit.Equal(t, "results", len(r.output.All()), 0)
		time.Sleep(11 * time.Minute)
		testkit.Must(t, r.Demand().Problem)
		testkit.ReadStream(t, r.output.All()[0].Result).Want(t, "w", "1")

		r = begin(t, &slowStore{silentUntil: time.Now().Add(time.Hour)}, Config{GiveUpAfter: time.Minute})
		r.send(0, doubler.Message(t, 1, 2))
		testkit.WantError(t, <-r.ended, "lookup slow: it has failed for 1m0s")
	})
}

func TestOnlyTheMessageWhoseValuesAreTooLargeIsRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := begin(t, &slowStore{padding: 100 << 10}, Config{})
		r.send(time.Minute, append(doubler.Messages(t, 30, 1), doubler.Message(t, 0, 20))...)
		testkit.Equal(t, "results", len(r.output.All()), 31)
		for _, stored := range r.output.All() {
			testkit.Equal(t, "rejected", stored.Err != nil, stored.Number == 30)
		}
	})
}

package isolate

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

var (
	update    = flag.Bool("update", false, "write the transcripts in testdata anew")
	histories = flag.Int("histories", 2000, "how many random histories are simulated")
)

func (w *world) tail() string {
	text := w.transcript.String()
	return text[max(0, len(text)-5000):]
}

// wantRightFates also wants every bad row to be blamed.
func (w *world) wantRightFates(t *testing.T) {
	t.Helper()
	if blamed := w.goodRows("blamed"); len(blamed) > 0 || len(w.fates) < w.rows {
		t.Fatalf("good rows %v are blamed, and %d rows wait:\n%s", blamed, w.rows-len(w.fates), w.tail())
	}
}

func TestTranscripts(t *testing.T) {
	overTwoRows := func(_, _ int, rows []int) error {
		if len(rows) > 2 {
			return model.ErrTooLarge
		}
		return nil
	}
	staleProbe := func(call, _ int, rows []int) error {
		if call > 1 && slices.Contains(rows, 0) {
			return errBadRow
		}
		return nil
	}
	for name, w := range map[string]*world{
		"one-bad-row":              {rows: 16, bad: poison(errBadRow, 5)},
		"a-fluke":                  {rows: 8, outageAt: 1, outageFor: 1},
		"an-outage":                {rows: 12, batch: 4, outageAt: 2, outageFor: time.Second},
		"an-outage-that-says-so":   {rows: 12, batch: 4, outageAt: 2, outageFor: time.Second, outageErr: model.ErrUnavailable},
		"an-outage-with-a-cache":   {rows: 4, batch: 1, outageAt: 2, outageFor: 3 * time.Second, cache: cachesCalls},
		"a-row-says-unavailable":   {rows: 8, batch: 4, bad: poison(model.ErrUnavailable, 6)},
		"a-row-says-misconfigured": {rows: 8, batch: 4, bad: poison(model.ErrMisconfigured, 0)},
		"a-row-says-too-large":     {rows: 8, bad: poison(model.ErrTooLarge, 2)},
		"calls-are-too-large":      {rows: 8, fault: overTwoRows},
		"a-stale-probe":            {rows: 4, batch: 1, arriveEvery: time.Second, bad: poison(errBadRow, 1), fault: staleProbe},
		"a-cold-start":             {rows: 40, batch: 2, window: 2, bad: poison(errBadRow, 0, 1)},
	} {
		t.Run(name, func(t *testing.T) {
			w.run(1, time.Minute)
			w.wantRightFates(t)
			path := "testdata/" + name + ".txt"
			if *update {
				testkit.Must(t, os.WriteFile(path, []byte(w.transcript.String()), 0o600))
			}
			testkit.Equal(t, "transcript", w.transcript.String(), string(testkit.ReadFile(t, path)))
		})
	}
}

var anyError = []error{errBadRow, errTimeout, model.ErrUnavailable, model.ErrTooLarge, model.ErrMisconfigured}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomWorld(random *rand.Rand) *world {
	w := &world{
		rows:        1 + random.IntN(300),
		batch:       oneOf(random, 1, 2, 8, 64),
		slots:       oneOf(random, 1, 2, 4, 16),
		replicas:    oneOf(random, 1, 1, 2, 3),
		arriveEvery: oneOf(random, 0, 0, time.Millisecond, 200*time.Millisecond),
		cache:       oneOf(random, noCache, cachesCalls, cachesRows),
		merges:      random.IntN(3) == 0,
		restart:     oneOf(random, 0, 0, 0, time.Millisecond, 2*time.Second),
		chance:      oneOf(random, 0, 0, 0.02, 0.1, 0.3),
		outageAt:    1 + random.IntN(1<<random.IntN(9)),
		outageFor:   oneOf(random, 0, 1, 100*time.Millisecond, 5*time.Second, 2*time.Minute),
		outageErr:   oneOf(random, errBroken, errTimeout, model.ErrUnavailable, model.ErrTooLarge),
		bad:         map[int]error{},
	}
	share := oneOf(random, 0, 0.01, 0.1)
	badFirst := oneOf(random, 0, 0, 0, 1, w.rows/3)
	for row := range w.rows - 1 {
		if random.Float64() < share {
			w.bad[row] = oneOf(random, anyError...)
		} else if row < badFirst {
			w.bad[row] = oneOf(random, errBadRow, model.ErrUnavailable, model.ErrTooLarge)
		}
	}
	return w
}

// mayBlameGoodRows is the case that the manual leaves open: an outage behind a cache
// that answers the probes.
func (w *world) mayBlameGoodRows() bool {
	return w.outageFor > 1 && (w.cache == cachesRows || w.cache == cachesCalls && w.batch <= 2)
}

func TestRandomHistories(t *testing.T) {
	var blamedBehindCache, stopped, badRowsWait int
	for history := range uint64(*histories) {
		seed := testkit.Seed()<<32 + history
		w := randomWorld(rand.New(rand.NewPCG(seed, 0)))
		settings := fmt.Sprintf("history %d: %d rows (%d bad), batch %d, %d slots, %d replicas, every %s, cache %d, "+
			"merges %v, restart %s, chance %v, outage at %d for %s (%v)", history, w.rows, len(w.bad), w.batch, w.slots,
			w.replicas, w.arriveEvery, w.cache, w.merges, w.restart, w.chance, w.outageAt, w.outageFor, w.outageErr)
		w.isSilent = true
		w.run(seed, 100*time.Hour)

		blamed := w.goodRows("blamed")
		switch {
		case len(w.blamedBesideUnseen) > 0, len(blamed) > 0 && !w.mayBlameGoodRows():
			t.Errorf("%s: good rows %v are blamed, %v beside unseen ones", settings, blamed, w.blamedBesideUnseen)
		case w.stopped != nil && len(w.answeredRows) == 0:
			// Before any row has succeeded, a model is believed that says it is misconfigured.
			stopped++
		case len(w.goodRows("")) > 0:
			t.Errorf("%s: good rows %v wait (%v)", settings, w.goodRows(""), w.stopped)
		case len(blamed) > 0:
			blamedBehindCache++
		case len(w.fates) < w.rows:
			badRowsWait++
		}
		if t.Failed() {
			w = randomWorld(rand.New(rand.NewPCG(seed, 0)))
			w.run(seed, 100*time.Hour)
			t.Fatal(w.tail())
		}
	}
	t.Logf("of %d histories, %d blame a good row behind a cache with no unseen row at hand, "+
		"%d stop at a cold start, and %d leave bad rows waiting", *histories, blamedBehindCache, stopped, badRowsWait)
}

func withBadShare(w *world, share float64) *world {
	random := testkit.Random()
	w.bad = map[int]error{}
	for row := range w.rows {
		if random.Float64() < share {
			w.bad[row] = errBadRow
		}
	}
	return w
}

func TestOnePercentOfBadRowsCostAtMostSixteenCallsEach(t *testing.T) {
	for _, batch := range []int{64, 256, 1024} {
		for _, slots := range []int{1, 2, 8, 64} {
			w := withBadShare(&world{rows: 50_000, batch: batch, slots: slots}, 0.01)
			w.run(testkit.Seed(), time.Hour)
			w.wantRightFates(t)
			each := float64(w.calls-w.rows/batch) / float64(len(w.bad))
			t.Logf("batches of %d, %d slots: %.1f calls for each bad row, in %s", batch, slots, each, w.now)
			if each > 16 || w.longestGap > time.Second {
				t.Errorf("and no row was answered for %s", w.longestGap)
			}
		}
	}
}

func TestOtherRowsPassOneThatHangs(t *testing.T) {
	w := &world{rows: 6000, batch: 256, slots: 2, arriveEvery: latency, bad: poison(errTimeout, 10)}
	w.run(testkit.Seed(), time.Hour)
	w.wantRightFates(t)
	testkit.Equal(t, "rows keep flowing", w.longestGap < 10*latency, true)
}

func TestGoodRowsBehindAnyNumberOfBadOnesAreScored(t *testing.T) {
	for _, good := range []int{1, 500} {
		for _, err := range []error{errBadRow, model.ErrUnavailable} {
			w := &world{rows: 3000 + good, batch: 256, slots: 2, bad: map[int]error{}}
			for row := range 3000 {
				w.bad[row] = err
			}
			w.run(testkit.Seed(), 2*time.Hour)
			w.wantRightFates(t)
			t.Logf("%d good rows, %v: %s", good, err, w.now)
		}
	}
}

func TestALongOutageBehindACacheBlamesNoRow(t *testing.T) {
	for _, w := range []*world{
		{cache: cachesCalls, batch: 256, outageFor: 5 * time.Hour},
		{cache: cachesCalls, batch: 1, outageFor: 5 * time.Hour},
		{cache: cachesRows, batch: 64, outageFor: longWait - time.Second},
	} {
		w.rows, w.slots, w.outageAt = 2000, 2, 3
		w.run(testkit.Seed(), 10*time.Hour)
		w.wantRightFates(t)
	}
}

func TestFailuresInAPatternBlameNoGoodRow(t *testing.T) {
	for period := 2; period < 7; period++ {
		for _, mostFail := range []bool{false, true} {
			for seed := range uint64(20) {
				w := &world{rows: 1 + int(seed), batch: 1 + int(seed%3), fault: func(call, _ int, _ []int) error {
					if (call%period == 1) != mostFail {
						return errBroken
					}
					return nil
				}}
				w.run(testkit.Seed()<<32+seed, time.Hour)
				w.wantRightFates(t)
			}
		}
	}
}

func TestAModelIsMisconfiguredOnlyIfEveryCallSaysSo(t *testing.T) {
	for _, begins := range []int{1, 5} {
		w := &world{rows: 1000, batch: 8, outageAt: begins, outageFor: time.Hour, outageErr: model.ErrMisconfigured}
		w.run(testkit.Seed(), time.Minute)
		testkit.WantError(t, w.stopped, "misconfigured")
		testkit.Equal(t, "blamed", w.goodRows("blamed"), nil)
	}
}

package pace

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// run has 16 callers make calls of 100 ms for ten minutes. Each takes 50 tokens.
func run(p *Pacer, limit *testkit.Limit, cost float64) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for turn, err := p.Await(ctx, 20); err == nil && ctx.Err() == nil; turn, err = p.Await(ctx, 20) {
				if wait := limit.Take(cost); wait > 0 {
					time.Sleep(5 * time.Millisecond)
					p.Report(turn, model.Usage{}, &model.WaitError{After: wait})
					continue
				}
				time.Sleep(100 * time.Millisecond)
				p.Report(turn, model.Usage{InputTokens: 10, OutputTokens: 40}, nil)
			}
		})
	}
	callers.Wait()
}

func TestALimitIsUsedAndSeldomHit(t *testing.T) {
	for name, c := range map[string]struct {
		limit            *testkit.Limit
		requests, tokens int
		cost             float64
	}{
		"requests given":    {&testkit.Limit{PerSecond: 20, Burst: 3}, 1200, 0, 1},
		"tokens given":      {&testkit.Limit{PerSecond: 1000, Burst: 1000}, 0, 60_000, 50},
		"too high a rate":   {&testkit.Limit{PerSecond: 20, Burst: 40}, 6000, 0, 1},
		"a bucket":          {&testkit.Limit{PerSecond: 20, Burst: 20}, 0, 0, 1},
		"a slow bucket":     {&testkit.Limit{PerSecond: 5, Burst: 10}, 0, 0, 1},
		"a shallow bucket":  {&testkit.Limit{PerSecond: 50, Burst: 5}, 0, 0, 1},
		"a minute's bucket": {&testkit.Limit{PerSecond: 10, Burst: 600}, 0, 0, 1},
		"a window":          {&testkit.Limit{PerSecond: 10, Window: time.Minute}, 0, 0, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			run(New(c.requests, c.tokens, slog.New(slog.DiscardHandler)), c.limit, c.cost)
			taken, refused := c.limit.Counts()
			used := float64(taken) * c.cost / (600 * c.limit.PerSecond)
			t.Logf("%s: %.1f%% of the limit, %d of %d calls refused", name, 100*used, refused, taken+refused)
			if used < 0.9 || 50*refused >= taken+refused {
				t.Error("want at least 90%, and under 2%")
			}
		})
	}
}

func TestOneRefusalPausesAllCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(0, 0, slog.New(slog.DiscardHandler))
		turn, _ := p.Await(t.Context(), 1)
		var waits []time.Duration
		for _, after := range []time.Duration{0, 0, 0, time.Hour} {
			time.Sleep(time.Millisecond)
			testkit.Equal(t, "it must wait", p.Report(turn, model.Usage{}, &model.WaitError{After: after}), true)
			testkit.Equal(t, "it warns", p.Warning() != nil, after > 0)
			turn, _ = p.Await(t.Context(), 1)
			waits = append(waits, turn.Waited)
		}
		testkit.Equal(t, "waits", waits, []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, time.Hour})
	})
}

func TestStrayRefusalsDoNotSlowALaterBurst(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p := New(0, 0, slog.New(slog.DiscardHandler))
			for call := range 14 {
				time.Sleep(gap)
				turn, _ := p.Await(t.Context(), 1)
				var err error
				if call%13 == 0 {
					err = &model.WaitError{After: time.Second}
				}
				p.Report(turn, model.Usage{}, err)
			}
			began := time.Now()
			for range 1000 {
				turn, _ := p.Await(t.Context(), 1)
				p.Report(turn, model.Usage{}, nil)
			}
			testkit.Equal(t, "the burst is through in a minute", time.Since(began) < time.Minute, true)
		})
	}
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

var errInternal = errors.New("500: internal error")

func TestOnePoisonRowCostsFewCalls(t *testing.T) {
	t.Parallel()
	for _, poison := range []int{0, 100, 255} {
		t.Run(fmt.Sprint(poison), func(t *testing.T) {
			t.Parallel()
			js, m := natstest.Start(t), &doubler{}
			js.Send(in, message(t, 0, 256, poison))
			start(t, js, Config{Model: m, MaxBatchSize: 256})
			wantScores(t, js, 256, poison)
			testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), "negative x")
			if extra := m.calls.Load() - 1; extra > 25 {
				t.Fatalf("%d extra calls", extra)
			}
		})
	}
}

func TestPoisonAtEitherEndOfAQuietStream(t *testing.T) {
	t.Parallel()
	js, m := natstest.Start(t), &doubler{}
	w := start(t, js, Config{Model: m})
	js.Send(in, message(t, 0, 1, 0))
	testkit.Eventually(t, "some tries", func() bool { return m.calls.Load() > 3 })
	testkit.Equal(t, "dead letters with no row to compare with", js.Count(dead), 0)
	testkit.WantError(t, w.status().Problem, "the model is away", "negative x")
	js.Send(in, message(t, 1, 2))
	wantScores(t, js, 2, 0)
	js.Send(in, message(t, 2, 3, 2))
	wantScores(t, js, 3, 0, 2)
	testkit.Must(t, w.status().Problem)
}

func TestAColdStartOnMorePoisonThanTheWindowHolds(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	poison := make([]int, 40)
	for i := range poison {
		poison[i] = i
	}
	js.Send(in, messages(t, 100, 1, poison...)...)
	start(t, js, Config{Model: &doubler{}, MaxBatchSize: 8, Concurrency: 1})
	wantScores(t, js, 100, poison...)
}

func TestAnOutageAtAnyPointOfAnIsolationBlamesNoGoodRow(t *testing.T) {
	t.Parallel()
	for begins := int64(1); begins < 24; begins += 2 {
		for _, lasts := range []int64{1, 2, 7} {
			t.Run(fmt.Sprintf("calls %d+%d", begins, lasts), func(t *testing.T) {
				t.Parallel()
				js := natstest.Start(t)
				js.Send(in, message(t, 0, 64, 21))
				m := &doubler{fault: func(_ context.Context, call int64, _ []int64) (string, error) {
					if begins <= call && call < begins+lasts {
						return "", errInternal
					}
					return "", nil
				}}
				start(t, js, Config{Model: m, MaxBatchSize: 32, Concurrency: 1, DrainTimeout: 1})
				wantScores(t, js, 64, 21)
			})
		}
	}
}

func TestChanceFailuresBlameNoGoodRow(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	oneInTen := func(int64) bool {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(10) == 0
	}
	for name, c := range map[string]struct {
		fails       func(call int64) bool
		rows, batch int
	}{
		"a tenth of one-row calls": {oneInTen, 2000, 1},
		"a tenth of full calls":    {oneInTen, 20000, 64},
		"every other call":         {func(call int64) bool { return call%2 == 0 }, 40, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			js.Send(in, messages(t, c.rows, 10, 7, 33)...)
			m := &doubler{fault: func(_ context.Context, call int64, _ []int64) (string, error) {
				if c.fails(call) {
					return "", errInternal
				}
				return "", nil
			}}
			start(t, js, Config{Model: m, MaxBatchSize: c.batch, Concurrency: 3})
			wantScores(t, js, c.rows, 7, 33)
		})
	}
}

func TestOneBrokenAddressOfTwoBlamesNoGoodRow(t *testing.T) {
	t.Parallel()
	for _, fault := range []error{errInternal, model.ErrUnavailable} {
		js := natstest.Start(t)
		js.Send(in, messages(t, 3000, 7, 0, 1500)...)
		broken := &doubler{fault: func(context.Context, int64, []int64) (string, error) { return "", fault }}
		w := start(t, js, Config{Model: fleetOf{broken, []model.Model{broken, &doubler{}}}, MaxBatchSize: 16})
		wantScores(t, js, 3000, 0, 1500)
		testkit.Must(t, w.status().Problem)
	}
}

func TestAnOutageStopsThePullingAndScoresNothingTwice(t *testing.T) {
	t.Parallel()
	for _, fault := range []error{errInternal, model.ErrUnavailable} {
		t.Run(fault.Error(), func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			var away atomic.Bool
			m := &doubler{fault: func(context.Context, int64, []int64) (string, error) {
				if away.Load() {
					return "", fault
				}
				return "", nil
			}}
			w := start(t, js, Config{Model: m, MaxBatchSize: 8, Concurrency: 2, AckWait: time.Second})
			all := messages(t, 2000, 1)
			js.Send(in, all[0])
			js.AwaitAcks("m")
			away.Store(true)
			heartbeats, err := js.Conn().SubscribeSync("$JS.ACK.VOLLEY_M_IN.m.*.2.>")
			testkit.Must(t, err)
			js.Send(in, all[1:]...)
			for range 5 {
				_, err := heartbeats.NextMsg(time.Minute)
				testkit.Must(t, err)
			}
			if delivered := js.Info(in, "m").Delivered.Consumer; delivered > 100 {
				t.Fatalf("%d messages were pulled in the outage", delivered)
			}
			away.Store(false)
			wantScores(t, js, 2000)
			testkit.Equal(t, "deliveries", js.Info(in, "m").Delivered.Consumer, 2000)
			testkit.Equal(t, "log lines", []int{strings.Count(w.log.String(), "is failing"), strings.Count(w.log.String(), "answers again")}, []int{1, 1})
		})
	}
}

func TestARowThatHangsCrashesOrPanicsFailsAlone(t *testing.T) {
	t.Parallel()
	var restartsLeft atomic.Int64
	for name, poisoned := range map[string]func(context.Context) error{
		"did not answer in time": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"panicked":               func(context.Context) error { panic("index out of range") },
		"connection reset":       func(context.Context) error { restartsLeft.Store(2); return errors.New("connection reset") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			js.Send(in, messages(t, 200, 10, 77)...)
			m := &doubler{fault: func(ctx context.Context, _ int64, xs []int64) (string, error) {
				if name == "connection reset" && restartsLeft.Add(-1) >= 0 {
					return "", model.ErrUnavailable
				}
				if slices.Min(xs) < 0 {
					return "", poisoned(ctx)
				}
				return "", nil
			}}
			start(t, js, Config{Model: m, MaxBatchSize: 16, Concurrency: 3, Timeout: 50 * time.Millisecond})
			wantScores(t, js, 200, 77)
			testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), name)
		})
	}
}

func TestACallThatIsTooLargeShrinksLaterBatches(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, messages(t, 10000, 500)...)
	var refused atomic.Int64
	m := &doubler{fault: func(_ context.Context, _ int64, xs []int64) (string, error) {
		if len(xs) > 40 {
			refused.Add(1)
			return "", model.ErrTooLarge
		}
		return "", nil
	}}
	start(t, js, Config{Model: m, MaxBatchSize: 256, Concurrency: 1})
	wantScores(t, js, 10000)
	testkit.Equal(t, "refused calls and the largest after", [2]int64{refused.Load(), m.largest.Load()}, [2]int64{1 + 2 + 4, 32})
}

type shortReplier struct{ *doubler }

func (s shortReplier) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	reply, err := s.doubler.Infer(ctx, inputs)
	if xs := model.Values[int64](inputs[0]); err == nil && slices.Contains(xs, 13) {
		reply.Outputs[0] = model.NewTensor("y", model.Values[int64](reply.Outputs[0])[1:])
	}
	return reply, err
}

func TestAReplyThatDropsARowIsNeverPublished(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, message(t, 0, 50))
	start(t, js, Config{Model: shortReplier{&doubler{}}})
	wantScores(t, js, 50, 13)
}

func TestGivingUpOnAModelThatFailsOnEverything(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, message(t, 0, 3, 0, 1, 2))
	testkit.WantError(t, start(t, js, Config{Model: &doubler{}, GiveUpAfter: time.Millisecond}).wait(), "Config.GiveUpAfter", "every row that was tried fails", "negative x")
	testkit.Equal(t, "dead letters", js.Count(dead), 0)
}

func TestFailuresInAPatternBlameNoGoodRow(t *testing.T) {
	t.Parallel()
	for _, period := range []int64{2, 3, 4} {
		t.Run(fmt.Sprint(period), func(t *testing.T) {
			t.Parallel()
			js, m := natstest.Start(t), &doubler{fault: func(_ context.Context, call int64, _ []int64) (string, error) {
				if call%period != 1 {
					return "", errInternal
				}
				return "", nil
			}}
			js.Send(in, messages(t, 6, 1)...)
			start(t, js, Config{Model: m, Concurrency: 1, MaxBatchSize: 1})
			wantScores(t, js, 6)
		})
	}
}

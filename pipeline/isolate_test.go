package pipeline

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

var errInternal = errors.New("500: internal error")

func TestPoisonAtEitherEndOfAQuietStream(t *testing.T) {
	t.Parallel()
	js, m := natstest.Start(t), &doubler.Model{}
	w := start(t, js, Config{Model: m})
	js.Send(in, doubler.Message(t, 0, 1, 0))
	testkit.Eventually(t, "some tries", func() bool { return m.Calls.Load() > 3 })
	testkit.Equal(t, "dead letters with no row to compare with", js.Count(dead), 0)
	testkit.WantError(t, w.status().Problem, "the model is away", "negative x")
	js.Send(in, doubler.Message(t, 1, 2))
	wantScores(t, js, 2, 0)
	js.Send(in, doubler.Message(t, 2, 3, 2))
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
	js.Send(in, doubler.Messages(t, 100, 1, poison...)...)
	start(t, js, Config{Model: &doubler.Model{}, MaxBatchSize: 8, Concurrency: 1})
	wantScores(t, js, 100, poison...)
}

func TestAnOutageStopsThePullingAndScoresNothingTwice(t *testing.T) {
	t.Parallel()
	for _, fault := range []error{errInternal, model.ErrUnavailable} {
		t.Run(fault.Error(), func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			var away atomic.Bool
			m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) {
				if away.Load() {
					return "", fault
				}
				return "", nil
			}}
			w := start(t, js, Config{Model: m, MaxBatchSize: 8, Concurrency: 2, AckWait: 4 * time.Second})
			all := doubler.Messages(t, 2000, 1)
			js.Send(in, all[0])
			js.AwaitAcks("m")
			away.Store(true)
			heartbeats, err := js.Conn().SubscribeSync("$JS.ACK.VOLLEY_M_IN.m.*.2.>")
			testkit.Must(t, err)
			js.Send(in, all[1:]...)
			// Four of them take longer than the AckWait.
			for range 4 {
				_, err := heartbeats.NextMsg(time.Minute)
				testkit.Must(t, err)
			}
			if delivered := js.Info(in, "m").Delivered.Consumer; delivered > 100 {
				t.Fatalf("%d messages were pulled in the outage", delivered)
			}
			// The backlog may keep a busy broker from reading acks for longer than a short AckWait.
			patient := js.Info(in, "m").Config
			patient.AckWait = time.Hour
			_, err = js.Covering(in).UpdateConsumer(t.Context(), patient)
			testkit.Must(t, err)
			away.Store(false)
			wantScores(t, js, 2000)
			testkit.Equal(t, "deliveries", js.Info(in, "m").Delivered.Consumer, 2000)
			testkit.Equal(t, "log lines", []int{strings.Count(w.log.String(), "is failing"), strings.Count(w.log.String(), "answers again")}, []int{1, 1})
		})
	}
}

func TestGivingUpOnAModelThatFailsOnEverything(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, doubler.Message(t, 0, 3, 0, 1, 2))
	testkit.WantError(t, start(t, js, Config{Model: &doubler.Model{}, GiveUpAfter: time.Millisecond}).wait(), "Config.GiveUpAfter", "every row that was tried fails", "negative x")
	testkit.Equal(t, "dead letters", js.Count(dead), 0)
}

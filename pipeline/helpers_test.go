package pipeline

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

const in, out, dead = "volley.m.in", "volley.m.out", "volley.m.dead"

func TestMain(m *testing.M) {
	// These tests mostly wait for the broker's timers.
	_ = flag.Set("test.parallel", "12")
	goleak.VerifyTestMain(m)
}

type worker struct {
	log    testkit.Buffer
	status func() Status
	// stop ends Run and returns its error; wait only returns it.
	stop, wait func() error
}

func start(t *testing.T, js natstest.Client, config Config) *worker {
	t.Helper()
	w, started, ended := &worker{}, make(chan struct{}), make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	config.JetStream, config.Logger = js.JetStream, slog.New(slog.NewTextHandler(&w.log, nil))
	config.Started = func(status func() Status) { w.status = status; close(started) }
	go func() { ended <- Run(ctx, config) }()
	w.wait = sync.OnceValue(func() error { return <-ended })
	w.stop = func() error { cancel(); return w.wait() }
	select {
	case <-started:
	case err := <-ended:
		cancel()
		t.Fatalf("Run ended at once: %v", err)
	}
	t.Cleanup(func() {
		if _ = w.stop(); t.Failed() {
			t.Log(w.log.String())
		}
	})
	return w
}

// wantScores checks that each of so many rows is in the results once, and that
// the poison rows alone failed and are in the dead letters.
func wantScores(t *testing.T, js natstest.Client, rows int, poison ...int) {
	t.Helper()
	js.AwaitAcks("m")
	var results [][]byte
	for _, msg := range js.All(out) {
		results = append(results, msg.Data())
	}
	doubler.WantResults(t, results, rows, poison...)
	letters, want := []string{}, []string{}
	for _, msg := range js.All(dead) {
		letters = append(letters, testkit.ReadStream(t, msg.Data()).Cells["id"]...)
	}
	for _, id := range poison {
		want = append(want, fmt.Sprint(id))
	}
	slices.Sort(letters)
	slices.Sort(want)
	testkit.Equal(t, "rows in the dead letters", letters, want)
}

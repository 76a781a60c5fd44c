package pipeline

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"go.uber.org/goleak"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

const in, out, dead = "volley.m.in", "volley.m.out", "volley.m.dead"

func TestMain(m *testing.M) {
	// These tests mostly wait for the broker's timers.
	_ = flag.Set("test.parallel", "12")
	goleak.VerifyTestMain(m)
}

// doubler answers 2x, and fails a whole call that holds a negative x.
type doubler struct {
	// fault, if set, runs first. Its version goes into the reply.
	fault func(ctx context.Context, call int64, xs []int64) (version string, err error)

	calls, rows, largest atomic.Int64
}

var errPoison = errors.New("500: negative x")

func (d *doubler) Spec() model.Spec {
	return model.Spec{
		Name:    "m",
		Inputs:  []model.TensorSpec{{Name: "x", Type: model.Int64}},
		Outputs: []model.TensorSpec{{Name: "y", Type: model.Int64}},
	}
}

func (d *doubler) Infer(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	xs, call := model.Values[int64](inputs[0]), d.calls.Add(1)
	if d.fault != nil {
		if reply.Version, err = d.fault(ctx, call, xs); err != nil {
			return reply, err
		}
	}
	if slices.Min(xs) < 0 {
		return reply, errPoison
	}
	d.rows.Add(int64(len(xs)))
	for largest := d.largest.Load(); int64(len(xs)) > largest && !d.largest.CompareAndSwap(largest, int64(len(xs))); {
		largest = d.largest.Load()
	}
	ys := make([]int64, len(xs))
	for i, x := range xs {
		ys[i] = 2 * x
	}
	reply.Outputs = []model.Tensor{model.NewTensor("y", ys)}
	return reply, nil
}

type fleetOf struct {
	*doubler
	replicas []model.Model
}

func (f fleetOf) Replicas() []model.Model { return f.replicas }

// message has the ids from..to. x is the id, or its negative for a poison row.
func message(t testing.TB, from, to int, poison ...int) []byte {
	var ids, xs []string
	for id := from; id < to; id++ {
		ids, xs = append(ids, strconv.Itoa(id)), append(xs, strconv.Itoa(id))
		if slices.Contains(poison, id) {
			xs[len(xs)-1] = strconv.Itoa(-id - 1)
		}
	}
	return testkit.Stream(t,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, "["+strings.Join(ids, ",")+"]"),
		testkit.Col("x", arrow.PrimitiveTypes.Int64, "["+strings.Join(xs, ",")+"]"))
}

func messages(t testing.TB, rows, each int, poison ...int) (payloads [][]byte) {
	for from := 0; from < rows; from += each {
		payloads = append(payloads, message(t, from, min(from+each, rows), poison...))
	}
	return payloads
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
	seen := map[int]bool{}
	for _, msg := range js.All(out) {
		result := testkit.ReadStream(t, msg.Data())
		for row, text := range result.Cells["id"] {
			id, _ := strconv.Atoi(text)
			want := strconv.Itoa(2 * id)
			if slices.Contains(poison, id) {
				want = testkit.Null
			}
			if y, reason := result.Cells["y"][row], result.Cells["_error"][row]; seen[id] || y != want || (reason == testkit.Null) == (want == testkit.Null) {
				t.Fatalf("row %d (seen before: %v) has y %s and error %s", id, seen[id], y, reason)
			}
			seen[id] = true
		}
	}
	testkit.Equal(t, "rows in the results", len(seen), rows)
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

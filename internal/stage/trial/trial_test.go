package trial

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/engine/enginetest"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/stage/scorer"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/model"
)

type run struct {
	*Stage
	source *enginetest.Source
	output *enginetest.Output
	sent   int
}

func second(m model.Model, wait time.Duration) opening {
	return opening{Open: func(context.Context) (model.Model, error) { return m, nil }, Wait: wait}
}

type opening struct {
	Open Open
	Wait time.Duration
}

type setup struct {
	Shadow, Canary opening
	CanaryShare    float64
}

func withMain(t *testing.T, s setup) Config {
	main := &doubler.Model{}
	settings := plan.Settings{ShadowWait: s.Shadow.Wait, CanaryWait: s.Canary.Wait, CanaryShare: s.CanaryShare}
	planned, err := plan.New(settings, main.Spec(), plan.Survey{})
	testkit.Must(t, err)
	config := scorer.Config{Plan: planned, Model: main, Logger: slog.New(slog.DiscardHandler), Metrics: metrics.Discard()}
	return Config{Main: config, Shadow: s.Shadow.Open, Canary: s.Canary.Open}
}

func begin(t *testing.T, config setup) *run {
	stage, err := New(t.Context(), withMain(t, config))
	testkit.Must(t, err)
	r := &run{Stage: stage, source: enginetest.NewSource(), output: &enginetest.Output{}}
	e := engine.New(engine.Config{Source: r.source, Stages: []engine.Stage{stage}, Output: r.output, MaxBytes: 64 << 20, Metrics: metrics.Discard()})
	go func() { _ = e.Run(t.Context()) }()
	return r
}

// send gives so many messages of one row, evenly over the time, and returns the results that came meanwhile.
func (r *run) send(t *testing.T, count int, over time.Duration) []enginetest.Stored {
	before := len(r.output.All())
	for range count {
		r.source.Add(doubler.Message(t, r.sent, r.sent+1))
		r.sent++
		time.Sleep(over / time.Duration(count))
	}
	return r.output.All()[before:]
}

func (r *run) wantAllScored(t *testing.T) {
	time.Sleep(time.Minute)
	var results [][]byte
	for _, stored := range r.output.All() {
		testkit.Must(t, stored.Err)
		results = append(results, stored.Result)
	}
	doubler.WantResults(t, results, r.sent)
}

// faults are those of a second model.
var faults = map[string]func(context.Context) error{
	"away":          func(context.Context) error { return model.ErrUnavailable },
	"fails":         func(context.Context) error { return errors.New("500") },
	"misconfigured": func(context.Context) error { return model.ErrMisconfigured },
	"hangs":         func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	"panics":        func(context.Context) error { panic("oops") },
}

func faulty(fault func(context.Context) error, isOn *atomic.Bool) *doubler.Model {
	return &doubler.Model{Fault: func(ctx context.Context, _ int64, _ []int64) (string, error) {
		if isOn.Load() {
			return "", fault(ctx)
		}
		return "second", nil
	}}
}

func countShadowed(t *testing.T, results []enginetest.Stored) (count int) {
	for _, stored := range results {
		cells := testkit.ReadStream(t, stored.Result).Cells
		if cells["shadow_y"][0] != testkit.Null {
			testkit.Equal(t, "the shadow's score", cells["shadow_y"], cells["y"])
			count++
		}
	}
	return count
}

func TestAShadowNeverFailsARowOrStallsTheStream(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var isOn atomic.Bool
				r := begin(t, setup{Shadow: second(faulty(fault, &isOn), time.Second)})
				testkit.Equal(t, "shadowed before", countShadowed(t, r.send(t, 20, time.Second)), 20)
				isOn.Store(true)
				for range 30 {
					r.send(t, 10, 2*time.Second)
					testkit.Equal(t, "at most a second's messages are held", r.sent-len(r.output.All()) <= 5, true)
				}
				testkit.WantError(t, r.Warning(), "the shadow is away")
				// It is opened again meanwhile, which is no answer.
				time.Sleep(5 * restartAfter)
				testkit.WantError(t, r.Warning(), "the shadow is away")
				isOn.Store(false)
				r.send(t, 200, 2*time.Minute)
				testkit.Equal(t, "shadowed after", countShadowed(t, r.send(t, 20, time.Second)), 20)
				testkit.Must(t, r.Warning())
				r.wantAllScored(t)
				shadow := r.Figures()[1]
				testkit.Equal(t, "rows and missed", []int64{shadow.Rows, shadow.Missed},
					[]int64{int64(countShadowed(t, r.output.All())), int64(r.sent) - shadow.Rows})
			})
		})
	}
}

func TestAShadowThatIsAwayAtTheStartJoinsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Minute)
		r := begin(t, setup{Shadow: opening{Wait: time.Second, Open: func(context.Context) (model.Model, error) {
			if time.Now().Before(back) {
				return nil, model.ErrUnavailable
			}
			return &doubler.Model{}, nil
		}}})
		early := r.send(t, 10, time.Second)
		testkit.Equal(t, "results, and those shadowed", []int{len(early), countShadowed(t, early)}, []int{10, 0})
		time.Sleep(time.Minute)
		testkit.Equal(t, "shadowed", countShadowed(t, r.send(t, 10, time.Second)), 10)
	})
}

func TestOnlyTheRowsThatAShadowFailsOnAreNull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		picky := &doubler.Model{Fault: func(_ context.Context, _ int64, xs []int64) (string, error) {
			if slices.Contains(xs, 2) {
				return "", errors.New("not two")
			}
			return "", nil
		}}
		r := begin(t, setup{Shadow: second(picky, 0)})
		r.source.Add(doubler.Message(t, 0, 5, 3))
		time.Sleep(time.Minute)
		result := testkit.ReadStream(t, r.output.All()[0].Result)
		testkit.Equal(t, "columns", result.Names(), "id,y,shadow_y,_error")
		result.Want(t, "y", "0|2|4|(null)|8")
		result.Want(t, "shadow_y", "0|2|(null)|(null)|8")
	})
}

func ofCanary(results []enginetest.Stored) (numbers []int) {
	for _, stored := range results {
		if stored.Version == "second" {
			numbers = append(numbers, stored.Number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func TestACanaryGetsItsShareAndTheSameMessagesEachTime(t *testing.T) {
	var chosen [][]int
	for _, share := range []float64{0.05, 0.05, 0.5} {
		synctest.Test(t, func(t *testing.T) {
			r := begin(t, setup{Canary: second(faulty(nil, new(atomic.Bool)), time.Second), CanaryShare: share})
			r.send(t, 2000, time.Second)
			r.wantAllScored(t)
			chosen = append(chosen, ofCanary(r.output.All()))
			got := float64(len(chosen[len(chosen)-1])) / 2000
			testkit.Equal(t, fmt.Sprint("the share is near: ", got), got > 0.8*share && got < 1.2*share, true)
		})
	}
	testkit.Equal(t, "the second time", chosen[1], chosen[0])
	testkit.Equal(t, "lost by a larger share", slices.DeleteFunc(chosen[0], func(n int) bool { return slices.Contains(chosen[2], n) }), []int{})
}

func TestTheMainModelScoresTheShareOfACanaryThatFails(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var isOn atomic.Bool
				isOn.Store(true)
				r := begin(t, setup{Canary: second(faulty(fault, &isOn), time.Second), CanaryShare: 1})
				during := r.send(t, 300, time.Minute)
				testkit.Equal(t, "few are held, and none is the canary's", len(during) >= 295 && ofCanary(during) == nil, true)
				isOn.Store(false)
				r.send(t, 200, 2*time.Minute)
				testkit.Equal(t, "the canary's after", len(ofCanary(r.send(t, 20, time.Second))), 20)
				r.wantAllScored(t)
			})
		})
	}
}

type otherOutputs struct{ *doubler.Model }

func (o otherOutputs) Spec() model.Spec {
	spec := o.Model.Spec()
	spec.Outputs[0].Name = strings.ToUpper(spec.Outputs[0].Name)
	return spec
}

func TestACanaryWithOtherOutputsIsRefused(t *testing.T) {
	_, err := New(t.Context(), withMain(t, setup{Canary: second(otherOutputs{&doubler.Model{}}, time.Second), CanaryShare: 1}))
	testkit.WantError(t, err, "the canary", `"Y: int64"`, `"y: int64"`)
}

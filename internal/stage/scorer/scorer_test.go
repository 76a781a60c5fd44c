package scorer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/engine/enginetest"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/model"
)

var errInternal = errors.New("500: internal error")

// scoring is how a run of the engine ended.
type scoring struct {
	results [][]byte
	err     error
	took    time.Duration
	log     string
}

type setup struct {
	plan.Settings
	Model model.Model
}

// score runs on fake time, until every message has its result.
func score(t *testing.T, given setup, messages ...[]byte) (s scoring) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Buffer
		planned, err := plan.New(given.Settings, given.Model.Spec(), plan.Survey{})
		testkit.Must(t, err)
		config := Config{Plan: planned, Model: given.Model}
		config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		config.Metrics = metrics.NewSet("m")
		var e *engine.Engine
		config.Sample = func(ctx context.Context) { e.Sample(ctx) }
		stage := New(config)
		output := &enginetest.Output{}
		e = engine.New(engine.Config{
			Source:   enginetest.NewSource(messages...).End(),
			Stages:   []engine.Stage{stage},
			Output:   output,
			MaxBytes: planned.Shares.Received,
			Metrics:  config.Metrics,
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		s.err = errors.Join(e.Run(ctx), ctx.Err())
		s.took = time.Since(began)
		s.log = log.String()
		for _, stored := range output.All() {
			testkit.Must(t, stored.Err)
			s.results = append(s.results, stored.Result)
		}
	})
	return s
}

func (s scoring) want(t *testing.T, rows int, poison ...int) {
	t.Helper()
	testkit.Must(t, s.err)
	doubler.WantResults(t, s.results, rows, poison...)
}

func (s scoring) reasons(t *testing.T) (all string) {
	for _, result := range s.results {
		all += strings.Join(testkit.ReadStream(t, result).Cells["_error"], "\n")
	}
	return all
}

func failingWhen(fails func(call int64) bool) *doubler.Model {
	return &doubler.Model{Fault: func(_ context.Context, call int64, _ []int64) (string, error) {
		if fails(call) {
			return "", errInternal
		}
		return "", nil
	}}
}

func TestOnePoisonRowCostsFewCalls(t *testing.T) {
	for _, poison := range []int{0, 100, 255} {
		m := &doubler.Model{}
		s := score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 256}}, doubler.Message(t, 0, 256, poison))
		s.want(t, 256, poison)
		testkit.WantText(t, s.reasons(t), "negative x")
		if extra := m.Calls.Load() - 1; extra > 25 {
			t.Fatalf("%d extra calls", extra)
		}
	}
}

func TestAnOutageAtAnyPointOfAnIsolationBlamesNoGoodRow(t *testing.T) {
	for begins := int64(1); begins < 24; begins++ {
		for _, lasts := range []int64{1, 2, 7} {
			m := failingWhen(func(call int64) bool { return begins <= call && call < begins+lasts })
			score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 32, Concurrency: 1}}, doubler.Message(t, 0, 64, 21)).want(t, 64, 21)
		}
	}
}

func TestChanceFailuresBlameNoGoodRow(t *testing.T) {
	var mu sync.Mutex
	random := testkit.Random()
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
			config := setup{Model: failingWhen(c.fails), Settings: plan.Settings{MaxBatchSize: c.batch, Concurrency: 3}}
			score(t, config, doubler.Messages(t, c.rows, 10, 7, 33)...).want(t, c.rows, 7, 33)
		})
	}
}

func TestFailuresInAPatternBlameNoGoodRow(t *testing.T) {
	for _, period := range []int64{2, 3, 4} {
		m := failingWhen(func(call int64) bool { return call%period != 1 })
		score(t, setup{Model: m, Settings: plan.Settings{Concurrency: 1, MaxBatchSize: 1}}, doubler.Messages(t, 6, 1)...).want(t, 6)
	}
}

func TestACallThatTimesOutIsLoggedAtOnce(t *testing.T) {
	m := &doubler.Model{Fault: func(ctx context.Context, call int64, _ []int64) (string, error) {
		if call == 1 {
			<-ctx.Done()
		}
		return "", ctx.Err()
	}}
	s := score(t, setup{Model: m, Settings: plan.Settings{Timeout: 20 * time.Second}}, doubler.Message(t, 0, 4))
	s.want(t, 4)
	testkit.WantText(t, s.log, "a call has timed out", "20s")
}

// misnamed answers with another output than it declares.
type misnamed struct{ doubler.Model }

func (m *misnamed) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	reply, err := m.Model.Infer(ctx, inputs)
	reply.Outputs[0].Name = "other"
	return reply, err
}

func TestAJobDoesNotWaitForRepliesThatNeverFit(t *testing.T) {
	for _, rows := range []int{1, 5000} {
		s := score(t, setup{Model: &misnamed{}, Settings: plan.Settings{GiveUpAfter: time.Minute}}, doubler.Messages(t, rows, 100)...)
		testkit.WantError(t, s.err, `lacks output "y"; it has "other"`)
		if s.took > 3*time.Second {
			t.Fatalf("%d rows took %s", rows, s.took)
		}
	}
}

type replicated struct {
	model.Model
	replicas []model.Model
}

func (r replicated) Replicas() []model.Model { return r.replicas }

func TestOneBrokenAddressOfTwoBlamesNoGoodRow(t *testing.T) {
	for _, fault := range []error{errInternal, model.ErrUnavailable} {
		broken := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return "", fault }}
		m := replicated{broken, []model.Model{broken, &doubler.Model{}}}
		score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 16}}, doubler.Messages(t, 3000, 7, 0, 1500)...).want(t, 3000, 0, 1500)
	}
}

func TestARowThatHangsCrashesOrPanicsFailsAlone(t *testing.T) {
	var restartsLeft atomic.Int64
	for name, poisoned := range map[string]func(context.Context) error{
		"did not answer in time": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"panicked":               func(context.Context) error { panic("index out of range") },
		"connection reset":       func(context.Context) error { restartsLeft.Store(2); return errors.New("connection reset") },
	} {
		t.Run(name, func(t *testing.T) {
			restartsLeft.Store(0)
			m := &doubler.Model{Fault: func(ctx context.Context, _ int64, xs []int64) (string, error) {
				if restartsLeft.Add(-1) >= 0 {
					return "", model.ErrUnavailable
				}
				if slices.Min(xs) < 0 {
					return "", poisoned(ctx)
				}
				return "", nil
			}}
			s := score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 16, Concurrency: 3}}, doubler.Messages(t, 200, 10, 77)...)
			s.want(t, 200, 77)
			testkit.WantText(t, s.reasons(t), name)
		})
	}
}

func TestACallThatIsTooLargeShrinksLaterBatches(t *testing.T) {
	var refused atomic.Int64
	m := &doubler.Model{Fault: func(_ context.Context, _ int64, xs []int64) (string, error) {
		// With a call that takes time, the next rows are always waiting.
		time.Sleep(time.Millisecond)
		if len(xs) > 40 {
			refused.Add(1)
			return "", model.ErrTooLarge
		}
		return "", nil
	}}
	score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 256, Concurrency: 1}}, doubler.Messages(t, 10000, 500)...).want(t, 10000)
	// A batch costs 1+2+4, and a few of the 40 are formed before the halves of the first succeed.
	testkit.Equal(t, "refused calls", refused.Load(), 29)
	testkit.Equal(t, "the largest after", m.Largest.Load(), 32)
}

// edited changes the replies of a doubler.
type edited struct {
	doubler.Model
	edit func(xs []int64, reply *model.Reply)
}

func (e *edited) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	reply, err := e.Model.Infer(ctx, inputs)
	if err == nil {
		e.edit(model.Values[int64](inputs[0]), &reply)
	}
	return reply, err
}

func TestAReplyThatDropsARowIsNeverPublished(t *testing.T) {
	m := &edited{edit: func(xs []int64, reply *model.Reply) {
		if slices.Contains(xs, 13) {
			reply.Outputs[0] = model.NewTensor("y", model.Values[int64](reply.Outputs[0])[1:])
		}
	}}
	score(t, setup{Model: m}, doubler.Message(t, 0, 50)).want(t, 50, 13)
}

func TestRowsThatAReplyFailsCostNoFurtherCall(t *testing.T) {
	bad := []int{0, 13, 16, 17, 18, 19}
	m := &edited{edit: func(xs []int64, reply *model.Reply) {
		for row, x := range xs {
			if slices.Contains(bad, int(x)) {
				reply.Failures = append(reply.Failures, model.Failure{Row: row, Reason: "unlucky"})
			}
		}
		if len(reply.Failures) == len(xs) {
			reply.Outputs = nil
		}
	}}
	s := score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 4, Concurrency: 1}}, doubler.Message(t, 0, 20))
	s.want(t, 20, bad...)
	testkit.WantText(t, s.reasons(t), "unlucky")
	testkit.Equal(t, "calls", m.Calls.Load(), 5)
}

func TestAFailureOfARowThatIsNotInTheBatchIsNotBelieved(t *testing.T) {
	m := &edited{edit: func(xs []int64, reply *model.Reply) {
		if slices.Contains(xs, 13) {
			reply.Failures = []model.Failure{{Row: len(xs), Reason: "off by one"}}
		}
	}}
	score(t, setup{Model: m}, doubler.Message(t, 0, 50)).want(t, 50, 13)
}

func TestGivingUpTakesItsTimeAndBlamesNoRow(t *testing.T) {
	s := score(t, setup{Model: &doubler.Model{}, Settings: plan.Settings{GiveUpAfter: time.Minute}}, doubler.Message(t, 0, 3, 0, 1, 2))
	testkit.WantError(t, s.err, "Config.GiveUpAfter", "every row that was tried fails", "negative x")
	testkit.Equal(t, "results", len(s.results), 0)
	if s.took < time.Minute || s.took > time.Minute+2*time.Second {
		t.Fatalf("it gave up after %s", s.took)
	}
}

func TestARowMaySayAnythingAndFailsAlone(t *testing.T) {
	for _, said := range []error{model.ErrUnavailable, model.ErrMisconfigured, model.ErrTooLarge} {
		var sizes []int
		m := &doubler.Model{Fault: func(_ context.Context, _ int64, xs []int64) (string, error) {
			if slices.Min(xs) < 0 {
				return "", said
			}
			sizes = append(sizes, len(xs))
			return "", nil
		}}
		config := setup{Model: m, Settings: plan.Settings{MaxBatchSize: 64, Concurrency: 1}}
		score(t, config, doubler.Messages(t, 64*200, 64, 0, 700)...).want(t, 64*200, 0, 700)
		testkit.Equal(t, "the last batch", sizes[len(sizes)-1], 64)
	}
}

// caching answers a call that it has answered before, as Triton's response cache does.
func caching(fault doubler.Fault) *doubler.Model {
	var answered sync.Map
	return &doubler.Model{Fault: func(ctx context.Context, call int64, xs []int64) (string, error) {
		if _, ok := answered.Load(fmt.Sprint(xs)); ok {
			return "", nil
		}
		_, err := fault(ctx, call, xs)
		if err == nil {
			answered.Store(fmt.Sprint(xs), true)
		}
		return "", err
	}}
}

func TestAnOutageBehindACacheBlamesNoRowThoughMessagesRepeat(t *testing.T) {
	for _, batch := range []int{1, 64} {
		var outageEnds atomic.Pointer[time.Time]
		m := caching(func(_ context.Context, call int64, _ []int64) (string, error) {
			if call > 1 {
				outageEnds.CompareAndSwap(nil, new(time.Now().Add(20*time.Minute)))
			}
			if call > 1 && time.Now().Before(*outageEnds.Load()) {
				return "", errInternal
			}
			return "", nil
		})
		var messages [][]byte
		for _, message := range doubler.Messages(t, 300*batch, batch) {
			messages = append(messages, doubler.Message(t, 0, batch), message)
		}
		s := score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: batch, Concurrency: 1}}, messages...)
		testkit.Must(t, s.err)
		testkit.Equal(t, "results", len(s.results), 600)
		testkit.Equal(t, "a row has failed", strings.Contains(s.reasons(t), "fails"), false)
	}
}

func TestGoodRowsBehindMoreBadOnesThanAreHeld(t *testing.T) {
	poison := make([]int, 3000)
	for i := range poison {
		poison[i] = i
	}
	messages := doubler.Messages(t, 3500, 10, poison...)
	score(t, setup{Model: &doubler.Model{}, Settings: plan.Settings{MaxBatchSize: 16}}, messages...).want(t, 3500, poison...)
}

func TestAProbeOfTextAndSparseRowsIsASoundTensor(t *testing.T) {
	text := model.NewTextTensor("t", []string{"ab", "c"}, 1, 2)
	sparse := model.NewTensor("s", []float32{1, 2}, 1, 9)
	sparse.Keys, sparse.Offsets = []int64{3, 7}, []int{0, 2}
	row := []model.Tensor{text, sparse}
	joined := appendRow(appendRow(nil, row), row)

	testkit.Equal(t, "text", joined[0], model.NewTextTensor("t", []string{"ab", "c", "ab", "c"}, 2, 2))
	want := model.NewTensor("s", []float32{1, 2, 1, 2}, 2, 9)
	want.Keys, want.Offsets = []int64{3, 7, 3, 7}, []int{0, 2, 4}
	testkit.Equal(t, "sparse", joined[1], want)
	testkit.Equal(t, "the row itself", row[0].Shape, []int{1, 2})
}

func TestARowIsNotBlamedForAFailureThatACacheHasKept(t *testing.T) {
	var failed sync.Map
	m := &doubler.Model{Fault: func(_ context.Context, call int64, xs []int64) (string, error) {
		if _, isKept := failed.Load(fmt.Sprint(xs)); isKept || 2 <= call && call < 6 {
			failed.Store(fmt.Sprint(xs), true)
			return "", errInternal
		}
		return "", nil
	}}
	score(t, setup{Model: m, Settings: plan.Settings{MaxBatchSize: 4, Concurrency: 1}}, doubler.Message(t, 0, 5)).want(t, 5)
}

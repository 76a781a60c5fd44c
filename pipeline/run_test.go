package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/sinks"
)

func TestMessagesOfAnySizeGetOneResultEach(t *testing.T) {
	t.Parallel()
	js, m := natstest.Start(t), &doubler.Model{}
	js.Send(in, doubler.Message(t, 0, 0), doubler.Message(t, 0, 1), doubler.Message(t, 1, 66), doubler.Message(t, 66, 5066), doubler.Message(t, 5066, 5067))
	start(t, js, Config{Model: m, MaxBatchSize: 64})
	wantScores(t, js, 5067)
	sizes := map[string]int{}
	for _, msg := range js.All(out) {
		result := testkit.ReadStream(t, msg.Data())
		testkit.Equal(t, "columns", result.Names(), "id,y,_error")
		sizes[msg.Headers().Get("Volley-Source")] += result.Rows
	}
	testkit.Equal(t, "rows by source", sizes, map[string]int{"VOLLEY_M_IN:1": 0, "VOLLEY_M_IN:2": 1, "VOLLEY_M_IN:3": 65, "VOLLEY_M_IN:4": 5000, "VOLLEY_M_IN:5": 1})
	testkit.Equal(t, "largest call", m.Largest.Load(), 64)
}

func TestResultsCarryTheProducersHeadersOnly(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}})
	_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: in, Data: doubler.Message(t, 0, 1), Header: nats.Header{
		"Tenant": {"a", "b"}, "Nats-Msg-Id": {"mine"}, "Nats-Expected-Stream": {"VOLLEY_M_IN"}, "volley-model": {"forged"},
		"Huge": {strings.Repeat("x", 62<<10)},
	}})
	testkit.Must(t, err)
	js.AwaitAcks("m")
	header := js.All(out)[0].Headers()
	testkit.WantText(t, header.Get("Nats-Msg-Id"), "m:0:VOLLEY_M_IN:1:")
	header.Del("Nats-Msg-Id")
	testkit.Equal(t, "headers", header, nats.Header{
		"Tenant": {"a", "b"}, "Volley-Model": {"m"}, "Volley-Model-Version": {"1"}, "Volley-Source": {"VOLLEY_M_IN:1"}, "Volley-Format": {"1"},
	})
}

func TestBadInputBecomesDeadLettersAndTheWorkerGoesOn(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	ids := testkit.Col("id", arrow.PrimitiveTypes.Int64, "[1,2,3]")
	js.Send(in, []byte("x,y\n1,2\n"), nil,
		testkit.Stream(t, ids, testkit.Col("x", arrow.PrimitiveTypes.Int64, "[5,null,7]")),
		testkit.Stream(t, ids, testkit.Col("xx", arrow.PrimitiveTypes.Int64, "[5,6,7]")))
	w := start(t, js, Config{Model: &doubler.Model{}})
	js.AwaitAcks("m")

	bySource := func(subject string) map[string]jetstream.Msg {
		found := map[string]jetstream.Msg{}
		for _, msg := range js.All(subject) {
			found[strings.TrimPrefix(msg.Headers().Get("Volley-Source"), "VOLLEY_M_IN:")] = msg
		}
		return found
	}
	letters, results := bySource(dead), bySource(out)
	testkit.Equal(t, "letters and results", []int{len(letters), len(results)}, []int{4, 2})
	testkit.Equal(t, "unreadable bytes", string(letters["1"].Data()), "x,y\n1,2\n")
	testkit.WantText(t, letters["1"].Headers().Get("Volley-Error"), "not an Arrow IPC stream")
	testkit.WantText(t, letters["2"].Headers().Get("Volley-Error"), "empty")
	testkit.WantText(t, letters["3"].Headers().Get("Volley-Error"), `row 2: column "x" has a null`)
	testkit.ReadStream(t, letters["3"].Data()).Want(t, "id", "2")
	testkit.ReadStream(t, results["3"].Data()).Want(t, "y", "10|(null)|14")
	testkit.WantText(t, testkit.ReadStream(t, results["4"].Data()).Cells["_error"][2], `no column feeds input "x"`)
	testkit.Equal(t, "status", [2]int64{w.status().Scored, w.status().Failed}, [2]int64{2, 4})
}

// gate is a sink that stores nothing until it is told to.
type gate struct {
	mu      sync.Mutex
	waiting []func(error)
	onFlush bool
}

func (g *gate) Write(_ context.Context, _ sinks.Result, done func(error)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = append(g.waiting, done)
}

func (g *gate) Flush() {
	if g.onFlush {
		g.answer(nil)
	}
}

func (g *gate) count() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.waiting)
}

func (g *gate) answer(err error) {
	g.mu.Lock()
	waiting := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	for _, done := range waiting {
		done(err)
	}
}

func TestAMessageIsKeptAliveAndAckedOnlyWhenEverySinkHasIt(t *testing.T) {
	t.Parallel()
	js, slow := natstest.Start(t), &gate{}
	heartbeats, err := js.Conn().SubscribeSync("$JS.ACK.>")
	testkit.Must(t, err)
	js.Send(in, doubler.Message(t, 0, 3))
	start(t, js, Config{Model: &doubler.Model{}, Output: out, Sinks: []sinks.Sink{slow}, AckWait: 4 * time.Second})
	// Four of them take longer than the AckWait.
	for range 4 {
		msg, err := heartbeats.NextMsg(time.Minute)
		testkit.Must(t, err)
		testkit.Equal(t, "reply", string(msg.Data), "+WPI")
	}
	info := js.Info(in, "m")
	testkit.Equal(t, "results, unacked, deliveries", []int{js.Count(out), info.NumAckPending, int(info.Delivered.Consumer)}, []int{1, 1, 1})
	slow.answer(nil)
	wantScores(t, js, 3)
}

func TestASlowSinkIsFlushedBeforeItFillsMaxAckPending(t *testing.T) {
	t.Parallel()
	js, slow := natstest.Start(t), &gate{onFlush: true}
	js.Send(in, doubler.Messages(t, 1000, 1)...)
	consumer, err := js.Covering(in).CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "m", MaxAckPending: 100})
	testkit.Must(t, err)
	w := start(t, js, Config{Model: &doubler.Model{}, Consumer: consumer, Output: out, Sinks: []sinks.Sink{slow}})
	testkit.Eventually(t, "all results", func() bool { return js.Count(out) == 1000 })
	testkit.Must(t, w.stop())
	wantScores(t, js, 1000)
	testkit.WantText(t, w.log.String(), "MaxAckPending 100")
}

func TestRowsThatASinkRefusesBecomeADeadLetter(t *testing.T) {
	t.Parallel()
	js, picky := natstest.Start(t), &gate{}
	js.Send(in, doubler.Message(t, 10, 15))
	start(t, js, Config{Model: &doubler.Model{}, Sinks: []sinks.Sink{picky}})
	testkit.Eventually(t, "the write", func() bool { return picky.count() == 1 })
	picky.answer(sinks.Refused{{Row: 3, Reason: "too long"}, {Row: 1, Reason: "no key"}})
	js.AwaitAcks("m")
	letter := js.All(dead)[0]
	testkit.ReadStream(t, letter.Data()).Want(t, "x", "11|13")
	testkit.WantText(t, letter.Headers().Get("Volley-Error"), "row 2: no key", "2 rows")
}

func TestRefusedRowsCountAsFailedAndShowWhileTheyAreMost(t *testing.T) {
	t.Parallel()
	js, picky := natstest.Start(t), &gate{}
	w := start(t, js, Config{Model: &doubler.Model{}, Sinks: []sinks.Sink{picky}})
	js.Send(in, doubler.Message(t, 0, 50))
	testkit.Eventually(t, "the write", func() bool { return picky.count() == 1 })
	var refused sinks.Refused
	for row := range 40 {
		refused = append(refused, sinks.Refusal{Row: row, Reason: "no key"})
	}
	picky.answer(refused)
	w.awaitWarning(t, "80% of the latest rows have failed", "no key")
	testkit.Equal(t, "scored and failed", []int64{w.status().Scored, w.status().Failed}, []int64{10, 40})

	js.Send(in, doubler.Message(t, 50, 100))
	testkit.Eventually(t, "the next write", func() bool { return picky.count() == 1 })
	picky.answer(nil)
	w.awaitNoWarning(t)
}

func TestASinksFailureStopsThePipelineAndHandsTheMessageBack(t *testing.T) {
	t.Parallel()
	js, broken := natstest.Start(t), &gate{}
	js.Send(in, doubler.Message(t, 0, 5))
	w := start(t, js, Config{Model: &doubler.Model{}, Output: out, Sinks: []sinks.Sink{broken}, AckWait: time.Hour})
	testkit.Eventually(t, "the write", func() bool { return broken.count() == 1 && js.Count(out) == 1 })
	broken.answer(errors.New("no such table"))
	testkit.WantError(t, w.wait(), "VOLLEY_M_IN:1", "no such table")
	start(t, js, Config{Model: &doubler.Model{}})
	wantScores(t, js, 5)
}

func TestStoppingFinishesOrHandsBackEveryMessage(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]error{"working": nil, "away": model.ErrUnavailable} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			js.Send(in, doubler.Messages(t, 20000, 10)...)
			m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return "", fault }}
			w := start(t, js, Config{Model: m, MaxBatchSize: 8, AckWait: time.Hour})
			testkit.Eventually(t, "a call", func() bool { return m.Calls.Load() > 3 })
			testkit.Must(t, w.stop())
			// With an AckWait of an hour, a message that was dropped would not come again.
			next := &doubler.Model{}
			start(t, js, Config{Model: next})
			wantScores(t, js, 20000)
			testkit.Equal(t, "rows scored", m.Rows.Load()+next.Rows.Load(), 20000)
		})
	}
}

func TestAllRowsOfAResultComeFromOneVersion(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, doubler.Message(t, 0, 100))
	var scoredByNew []int64
	m := &doubler.Model{Fault: func(_ context.Context, call int64, xs []int64) (string, error) {
		if call <= 3 {
			return "old", nil
		}
		scoredByNew = append(scoredByNew, xs...)
		return "new", nil
	}}
	w := start(t, js, Config{Model: m, MaxBatchSize: 10, Concurrency: 1})
	wantScores(t, js, 100)
	testkit.Must(t, w.stop())
	testkit.Equal(t, "version", js.All(out)[0].Headers().Get("Volley-Model-Version"), "new")
	testkit.Equal(t, "rows that it scored", len(slices.Compact(slices.Sorted(slices.Values(scoredByNew)))), 100)
}

func TestAWrongSetUpIsRefusedWithWhatToChange(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	testkit.Must(t, start(t, js, Config{Model: &doubler.Model{}}).stop())
	for want, config := range map[string]Config{
		"would feed Config.Input":         {Input: "volley.m.*"},
		"is not a subject":                {Output: "a b\r\nPUB"},
		"has a wildcard":                  {DeadLetter: "dead.*"},
		"Config.Name":                     {Name: "a.b"},
		`pipeline with output "` + out:    {Output: "elsewhere"},
		"readers would take dead letters": {DeadLetter: out},
		"negative":                        {MaxBatchSize: -1},
	} {
		config.JetStream, config.Model = js.JetStream, &doubler.Model{}
		testkit.WantError(t, Run(t.Context(), config), want)
	}
}

func TestAMisconfiguredModelStopsThePipelineAndFailsNoRow(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, doubler.Message(t, 0, 5))
	m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) {
		return "", fmt.Errorf("%w: wrong shape", model.ErrMisconfigured)
	}}
	testkit.WantError(t, start(t, js, Config{Model: m, AckWait: time.Hour}).wait(), "wrong shape")
	start(t, js, Config{Model: &doubler.Model{}})
	wantScores(t, js, 5)
}

// embedder answers 1 KiB for each row.
type embedder struct{ doubler.Model }

func (e *embedder) Spec() model.Spec { return model.Spec{Name: "m", Inputs: e.Model.Spec().Inputs} }

func (e *embedder) Infer(_ context.Context, inputs []model.Tensor) (model.Reply, error) {
	rows := inputs[0].Shape[0]
	return model.Reply{Outputs: []model.Tensor{model.NewTensor("y", make([]float32, rows*256), rows, 256)}}, nil
}

func TestAMessageWhoseScoresPassTheMemoryIsADeadLetter(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Send(in, doubler.Message(t, 0, 9000), doubler.Message(t, 0, 10))
	start(t, js, Config{Model: &embedder{}, Memory: 32 << 20})
	js.AwaitAcks("m")
	testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), "9000 rows take 8 MiB", "Config.Memory")
	testkit.Equal(t, "results", js.Count(out), 1)
}

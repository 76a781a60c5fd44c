package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
	"github.com/volley-inference/volley/sinks"
)

func sendEvents(js natstest.Client, texts ...string) {
	for _, text := range texts {
		js.Send(in, []byte(text))
	}
}

// textsOf sorts what a subject holds, once all input is acked.
func textsOf(js natstest.Client, subject string) (texts []string) {
	js.AwaitAcks("m")
	for _, msg := range js.All(subject) {
		texts = append(texts, strings.ReplaceAll(string(msg.Data()), `,"_error":null`, ""))
	}
	slices.Sort(texts)
	return texts
}

// refusesSecond refuses the second row of each result.
type refusesSecond struct{ places chan []int }

func (refusesSecond) Flush() {}

func (s refusesSecond) Write(_ context.Context, r sinks.Result, done func(error)) {
	s.places <- r.First.Rows
	done(sinks.Refused{{Row: 1, Reason: "no room"}})
}

func TestSkippedRowsLeaveTheOthersTheirPlaces(t *testing.T) {
	t.Parallel()
	js, sink := natstest.Start(t), refusesSecond{make(chan []int, 1)}
	w := start(t, js, Config{Model: &doubler.Model{}, Where: "x <> 0", Output: out, Sinks: []sinks.Sink{sink}})
	sendEvents(js, `{"x":0}`, `[{"x":0},{"x":1},{"x":0},{"x":3},{"x":"four"}]`)
	testkit.Equal(t, "results", len(textsOf(js, out)), 1)
	testkit.WantText(t, textsOf(js, out)[0], `[{"y":2},{"y":6},{"y":null,"_error":"Config.Where: `)
	testkit.Equal(t, "places in the sink", <-sink.places, []int{1, 3, 4})
	testkit.Equal(t, "dead letters", textsOf(js, dead), []string{`[{"x":"four"}]`, `[{"x":3}]`})
	testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), "row 5: ")
	testkit.Must(t, w.stop())
	testkit.Equal(t, "rows", []int64{w.status().Scored, w.status().Failed, w.status().Skipped}, []int64{1, 2, 3})
}

func TestAColumnThatAMessageLacksFailsItsRows(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{
		{Where: "amont > 1"}, {Select: "amont * 2 AS z"}, {Routes: []string{"all.rows when amont > 1"}},
		{Windows: []string{"w=ORDER BY to_timestamp(x) RANGE INTERVAL 1 HOUR PRECEDING"}, Select: "sum(amont) OVER w AS z"},
	} {
		js := natstest.Start(t)
		config.Model = &doubler.Model{}
		start(t, js, config)
		js.Send(in, testkit.Stream(t, testkit.Col("x", arrow.PrimitiveTypes.Int64, "[1]")))
		testkit.Equal(t, "dead letters", len(textsOf(js, dead)), 1)
		testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), `column "amont" is missing`)
	}
}

func TestLongIdsAndNarrowFloatsAreWhatTheyPrint(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}, Where: "id = 1000000000000000001 AND f >= 0.7", Select: "x, hash", OutputFormat: "json"})
	js.Send(in, testkit.Stream(t,
		testkit.Col("x", arrow.PrimitiveTypes.Int64, "[1, 2]"),
		testkit.Col("id", &arrow.Decimal128Type{Precision: 38}, `["1000000000000000000", "1000000000000000001"]`),
		testkit.Col("f", arrow.PrimitiveTypes.Float32, "[0.7, 0.7]"),
		testkit.Col("hash", arrow.PrimitiveTypes.Uint64, `["0", "9223372036854775808"]`)))
	testkit.WantText(t, textsOf(js, out)[0], `{"x":2,"hash":9223372036854775808}`)
	testkit.Equal(t, "rows", strings.Count(textsOf(js, out)[0], "{"), 1)
}

func TestAnExpressionMayBeAKeyAndUseWhatIsLookedUp(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	bucket, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "rates"})
	testkit.Must(t, err)
	_, err = bucket.Put(t.Context(), "eur", []byte(`{"rate":3}`))
	testkit.Must(t, err)
	start(t, js, Config{
		Model: &doubler.Model{}, Lookups: []string{"kv:rates?key=code"}, Shadow: &doubler.Model{}, ShadowWait: time.Minute,
		Derive: []string{"x=amount * rate", "code=lower(currency)"}, Where: "kind = 'payment'", Select: "code, y + shadow_y AS both",
	})
	sendEvents(js, `{"kind":"payment","currency":"EUR","amount":5}`, `{"kind":"login"}`, `{"kind":"payment","currency":"NOK","amount":5}`)
	results := textsOf(js, out)
	testkit.Equal(t, "results", len(results), 2)
	testkit.Equal(t, "the first", results[0], `{"code":"eur","both":60}`)
	testkit.WantText(t, results[1], `{"code":"nok","both":null,"_error":"lookup kv:rates: key \"nok\" is not there`)
}

func TestARowThatFailsAfterTheModelHasNoScore(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}, Select: "x, y, coalesce(y, 0) AS score, y // x AS ratio", Routes: []string{"all.rows when true"}})
	sendEvents(js, `[{"x":1},{"x":0}]`)
	testkit.WantText(t, textsOf(js, out)[0], `{"x":0,"y":null,"score":null,"ratio":null,"_error":"Config.Select: it divides an integer by zero"}`)
	testkit.Equal(t, "routed", textsOf(js, "all.rows"), []string{`{"x":1,"y":2,"score":2,"ratio":2}`})
	testkit.Equal(t, "dead letters", textsOf(js, dead), []string{`[{"x":0}]`})
}

func TestARoutedRowIsStoredOnceUnderOneToken(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	config := Config{Model: &doubler.Model{}, Routes: []string{"alerts.big when y > 8", "alerts.{country} when y > 2", "alerts.{country} when y > 4"}}
	w := start(t, js, config)
	sendEvents(js, `[{"x":1,"country":"NO"},{"x":2,"country":"a.b >*"},{"x":3,"country":null},{"x":5,"country":"NO"}]`)
	js.AwaitAcks("m")
	testkit.Must(t, w.stop())
	// A new consumer is given the message again.
	testkit.Must(t, js.Covering(in).DeleteConsumer(t.Context(), "m"))
	start(t, js, config)
	js.AwaitAcks("m")
	config.JetStream, config.Rescore, config.Routes = js.JetStream, &Start{Sequence: 1}, []string{"alerts.again when true"}
	testkit.Must(t, Run(t.Context(), config))
	var subjects []string
	for _, msg := range js.All("alerts.*") {
		subjects = append(subjects, msg.Subject())
	}
	testkit.Equal(t, "subjects", subjects, []string{"alerts.a=2Eb=20=3E=2A", "alerts.=null", "alerts.big", "alerts.NO"})
}

func TestAMessageIsAckedOnlyWhenItsRoutesAreStored(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	limits := jetstream.StreamConfig{Name: "A", Subjects: []string{"alerts"}, MaxMsgs: 1, Discard: jetstream.DiscardNew, MaxMsgSize: 1000}
	alerts, err := js.CreateStream(t.Context(), limits)
	testkit.Must(t, err)
	w := start(t, js, Config{Model: &doubler.Model{}, Routes: []string{"alerts when true"}})
	long := fmt.Sprintf(`{"x":3,"note":%q}`, strings.Repeat("n", 1000))
	sendEvents(js, `[{"x":1},{"x":2},`+long+`]`)
	testkit.Eventually(t, "a full stream", func() bool { return w.status().Problem != nil })
	testkit.Equal(t, "unacked", js.Info(in, "m").NumAckPending, 1)
	testkit.Must(t, alerts.Purge(t.Context()))
	testkit.Equal(t, "alerts", textsOf(js, "alerts"), []string{`{"y":4}`})
	testkit.Equal(t, "dead letters", textsOf(js, dead), []string{"[" + long + "]"})
}

func TestSubjectsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Covering("alerts.NO")
	for want, config := range map[string]Config{
		"give Config.Routes":         {Output: "alerts.{country}"},
		"overlaps Config.Input":      {Routes: []string{"volley.{a}.in when true"}},
		"may be one {column}":        {Routes: []string{"alerts.to_{country} when true"}},
		"is not SUBJECT when":        {Routes: []string{"alerts"}},
		"takes only some":            {Routes: []string{"alerts.{country} when true"}},
		"has to be a boolean":        {Routes: []string{"big when y"}},
		"would answer its requests":  {Serve: "alerts.NO"},
		"overlaps Config.DeadLetter": {Serve: dead},
	} {
		config.JetStream, config.Model = js.JetStream, &doubler.Model{}
		testkit.WantError(t, Run(t.Context(), config), want)
	}
}

func request(t *testing.T, js natstest.Client, body []byte) *nats.Msg {
	t.Helper()
	reply, err := js.Conn().Request("m.score", body, time.Minute)
	testkit.Must(t, err)
	return reply
}

func TestARequestIsAnsweredInItsFormatAndLeavesNothing(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}, Serve: "m.score", Deadline: time.Minute, Where: "x < 100", Routes: []string{"alerts when true"}})
	testkit.Equal(t, "JSON", string(request(t, js, []byte(`{"id":1,"x":4}`)).Data), `{"id":1,"y":8,"_error":null}`)
	testkit.ReadStream(t, request(t, js, doubler.Message(t, 1, 3)).Data).Want(t, "y", "2|4")
	testkit.Equal(t, "a skipped row", string(request(t, js, []byte(`{"x":100}`)).Data), `[]`)
	testkit.WantText(t, string(request(t, js, []byte(`{"id":1}`)).Data), `key \"x\" is absent`)
	testkit.Equal(t, "unreadable", request(t, js, []byte("x=1")).Header.Get(micro.ErrorCodeHeader), "400")
	testkit.Equal(t, "stored", js.Count(out)+js.Count(dead)+js.Count("alerts"), 0)
	_, err := js.Conn().Request("$SRV.PING.m", nil, time.Minute)
	testkit.Must(t, err)
}

func TestARequestGoesAheadOfTheBacklog(t *testing.T) {
	t.Parallel()
	js, calls, goOn := natstest.Start(t), make(chan []int64), make(chan struct{})
	m := &doubler.Model{Fault: func(ctx context.Context, _ int64, xs []int64) (string, error) {
		select {
		case calls <- slices.Clone(xs):
			<-goOn
		case <-ctx.Done():
		}
		return "", nil
	}}
	js.Send(in, doubler.Message(t, 0, 1000))
	config := Config{Model: m, Serve: "m.score", MaxBatchSize: 4, Concurrency: 1, DrainTimeout: time.Millisecond}
	config.Columns = arrowcodec.Config{Keep: []string{}}
	start(t, js, config)
	<-calls
	// By its deadline it is surely in the queue, and no call has ended.
	late := request(t, js, []byte(`{"x":5000}`))
	testkit.WantText(t, late.Header.Get(micro.ErrorCodeHeader)+late.Header.Get(micro.ErrorHeader), "504", "Config.Deadline")
	close(goOn)
	testkit.Equal(t, "the next call", <-calls, []int64{5000, 4, 5, 6})
}

func TestARequestInAnOutageGetsAnErrorAtOnce(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	var away atomic.Bool
	away.Store(true)
	m := &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) {
		if away.Load() {
			return "", model.ErrUnavailable
		}
		return "", nil
	}}
	w := start(t, js, Config{Model: m, Serve: "m.score", Deadline: time.Hour})
	sendEvents(js, `{"x":1}`)
	testkit.Eventually(t, "an outage", func() bool { return w.status().Problem != nil })
	testkit.Equal(t, "code", request(t, js, []byte(`{"x":2}`)).Header.Get(micro.ErrorCodeHeader), "503")
	away.Store(false)
	js.AwaitAcks("m")
	testkit.WantText(t, string(request(t, js, []byte(`{"x":2}`)).Data), `"y":4`)
}

package pipeline

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/letters"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// summing selects the sum of n in the window.
func summing(length string) Config {
	return Config{
		Model:   &doubler.Model{},
		Windows: []string{"w=ORDER BY time RANGE INTERVAL " + length + " PRECEDING"},
		Derive:  []string{"x=n"},
		Select:  "n, CAST(sum(n) OVER w AS BIGINT) AS sum",
	}
}

func event(n int, at time.Time) string {
	return fmt.Sprintf(`{"n":%d,"time":%q}`, n, at.Format(time.RFC3339Nano))
}

func TestANewWorkerReadsTheWindowsAgainHoweverOldTheTimes(t *testing.T) {
	t.Parallel()
	for _, at := range []time.Time{time.Now(), time.Now().AddDate(-3, 0, 0)} {
		js, config := natstest.Start(t), summing("1 SECOND")
		config.Late = time.Second
		w := start(t, js, config)
		sendEvents(js, "unreadable", event(1, at), event(2, at))
		js.AwaitAcks("m")
		// The next is stored so long after those that they are not where a worker starts.
		testkit.Eventually(t, "their age", func() bool { return time.Since(js.Covering(in).CachedInfo().State.LastTime) > 3*time.Second })
		testkit.Must(t, w.stop())
		w = start(t, js, config)
		sendEvents(js, event(4, at), event(8, at.Add(-2*time.Second)))
		results := textsOf(js, out)
		testkit.Equal(t, "results", results[:3], []string{`{"n":1,"sum":1}`, `{"n":2,"sum":3}`, `{"n":4,"sum":7}`})
		testkit.WantText(t, results[3], "behind an earlier row's")
		figures := *w.status().Figures.Windows
		testkit.Equal(t, "keys and late rows", []int64{figures.Keys, figures.Late}, []int64{1, 1})
	}
}

func TestAReplayHasItsFirstValuesAndIsNotCountedTwice(t *testing.T) {
	t.Parallel()
	js, now, config := natstest.Start(t), time.Now(), summing("1 HOUR")
	config.Derive = []string{"x=n + 0 // (n - 2)"}
	w := start(t, js, config)
	sendEvents(js, "["+event(1, now)+","+event(2, now)+"]", event(4, now))
	js.AwaitAcks("m")
	testkit.Must(t, w.stop())
	testkit.Must(t, js.Covering(out).Purge(t.Context()))

	start(t, js, summing("1 HOUR"))
	publisher, err := publish.New(js.Conn(), slog.New(slog.DiscardHandler))
	testkit.Must(t, err)
	defer publisher.Close()
	replay := func(l *letters.Letter) error { return l.Replay(t.Context(), js, publisher, in) }
	testkit.Must(t, letters.Read(t.Context(), js, js.Covering(dead), dead, streams.From{}, replay))
	sendEvents(js, event(8, now))
	testkit.Equal(t, "results", textsOf(js, out), []string{`[{"n":2,"sum":3}]`, `{"n":8,"sum":15}`})
}

func TestARequestSeesAllThatIsStoredAndItselfAndChangesNothing(t *testing.T) {
	t.Parallel()
	js, now, config := natstest.Start(t), time.Now(), summing("1 HOUR")
	config.Serve, config.Deadline = "m.score", time.Minute
	start(t, js, config)
	testkit.WantText(t, string(request(t, js, []byte(event(100, now))).Data), `"sum":100,`)
	// Its messages wait, as behind a backlog.
	_, err := js.Covering(in).PauseConsumer(t.Context(), "m", now.Add(time.Hour))
	testkit.Must(t, err)
	for n := 1; n <= 3; n++ {
		sendEvents(js, event(1, now))
		testkit.WantText(t, string(request(t, js, []byte(event(100, now))).Data), fmt.Sprintf(`"sum":%d,`, 100+n))
	}
	_, err = js.Covering(in).ResumeConsumer(t.Context(), "m")
	testkit.Must(t, err)
	testkit.Equal(t, "results", textsOf(js, out), []string{`{"n":1,"sum":1}`, `{"n":1,"sum":2}`, `{"n":1,"sum":3}`})
}

func TestAStreamThatCannotHoldTheWindowsIsRefused(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]jetstream.StreamConfig{
		"limits retention": {Retention: jetstream.WorkQueuePolicy},
		"--max-age=6h0m0s": {MaxAge: 2 * time.Hour},
		"--discard=new":    {MaxMsgs: 1000},
	} {
		js, config := natstest.Start(t), summing("1 HOUR")
		c.Name, c.Subjects = "IN", []string{in}
		_, err := js.CreateStream(t.Context(), c)
		testkit.Must(t, err)
		config.JetStream = js.JetStream
		testkit.WantError(t, Run(t.Context(), config), "messages of the last 3h0m0s", want)
	}
}

func TestARowWhoseWindowHasAgedOutFails(t *testing.T) {
	t.Parallel()
	js, then, config := natstest.Start(t), time.Now(), summing("1 SECOND")
	config.Late = time.Second
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "IN", Subjects: []string{in}, MaxAge: 5 * time.Second})
	testkit.Must(t, err)
	sendEvents(js, event(1, then))
	testkit.Eventually(t, "an empty stream", func() bool { return js.Count(in) == 0 })
	start(t, js, config)
	sendEvents(js, event(2, then))
	testkit.WantText(t, textsOf(js, out)[0], "reaches back to input that the stream no longer has")
	sendEvents(js, event(4, time.Now()))
	testkit.Equal(t, "a new row", textsOf(js, out)[1], `{"n":4,"sum":4}`)
}

func TestARunningWorkerForgetsWhatWasPurged(t *testing.T) {
	t.Parallel()
	js, now := natstest.Start(t), time.Now()
	w := start(t, js, summing("1 HOUR"))
	sendEvents(js, event(1, now))
	js.AwaitAcks("m")
	testkit.Must(t, js.Covering(in).Purge(t.Context()))
	testkit.Eventually(t, "its notice", func() bool { return strings.Contains(w.log.String(), "was purged") })
	sendEvents(js, event(2, now))
	testkit.Equal(t, "results", textsOf(js, out), []string{`{"n":1,"sum":1}`, `{"n":2,"sum":2}`})
}

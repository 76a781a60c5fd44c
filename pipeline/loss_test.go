package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

func inputStream(t *testing.T, js natstest.Client, settings jetstream.StreamConfig) jetstream.Stream {
	settings.Name = "IN"
	settings.Subjects = append(settings.Subjects, in)
	stream, err := js.CreateStream(t.Context(), settings)
	testkit.Must(t, err)
	return stream
}

// workOff runs a worker until it is idle, and returns what it has found to be lost.
func workOff(t *testing.T, js natstest.Client) error {
	w := start(t, js, Config{Model: &doubler.Model{}, UntilIdle: true})
	testkit.Must(t, w.wait())
	return w.status().Loss
}

func away() *doubler.Model {
	return &doubler.Model{Fault: func(context.Context, int64, []int64) (string, error) { return "", model.ErrUnavailable }}
}

func TestInputThatIsRemovedWhileNoWorkerRunsIsReportedOnce(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]jetstream.StreamConfig{
		"age":   {MaxAge: 2 * time.Second},
		"count": {MaxMsgs: 10},
		"purge": {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			stream := inputStream(t, js, settings)
			messages := doubler.Messages(t, 112, 1)
			js.Send(in, messages[:2]...)
			testkit.Must(t, workOff(t, js))

			js.Send(in, messages[2:102]...)
			switch name {
			case "age":
				testkit.Eventually(t, "they expire", func() bool { return js.Count(in) == 0 })
			case "purge":
				testkit.Must(t, stream.Purge(t.Context()))
			}
			js.Send(in, messages[102:]...)
			testkit.WantError(t, workOff(t, js), "100 messages, the sequences 3 to 102")
			testkit.Must(t, workOff(t, js))
			letters := js.All(dead)
			testkit.Equal(t, "dead letters and results", []int{len(letters), js.Count(out)}, []int{1, 12})
			testkit.WantText(t, letters[0].Headers().Get("Volley-Error"), "3 to 102")
		})
	}
}

func TestInputThatIsRemovedDuringAnOutageIsReported(t *testing.T) {
	t.Parallel()
	for name, others := range map[string][]string{"alone": nil, "beside other subjects": {"other"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			stream := inputStream(t, js, jetstream.StreamConfig{Subjects: others})
			js.Send(in, doubler.Messages(t, 3000, 1)...)
			w := start(t, js, Config{Model: away(), MaxBatchSize: 4})
			testkit.Eventually(t, "the worker is stuck", func() bool { return w.status().Problem != nil })
			testkit.Must(t, stream.Purge(t.Context()))
			testkit.Eventually(t, "the loss shows", func() bool { return w.status().Loss != nil })
			testkit.WantError(t, w.status().Warning, "input was lost", "to 3000")
		})
	}
}

func TestInputThatIsRemovedAfterItWasHandedBackIsReported(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	stream := inputStream(t, js, jetstream.StreamConfig{})
	js.Send(in, doubler.Messages(t, 3, 1)...)
	w := start(t, js, Config{Model: away()})
	testkit.Eventually(t, "it holds them", func() bool { return w.status().Scoring == 3 })
	testkit.Must(t, w.stop())
	testkit.Must(t, stream.Purge(t.Context()))
	testkit.WantError(t, workOff(t, js), "from sequence 1 to 3")
}

func TestRemovingWhatWasScoredOrIsNoInputRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]jetstream.StreamConfig{
		"a purge":             {},
		"a work queue":        {Retention: jetstream.WorkQueuePolicy},
		"other subjects":      {Subjects: []string{"other"}},
		"a shared work queue": {Subjects: []string{"other"}, Retention: jetstream.WorkQueuePolicy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t)
			stream := inputStream(t, js, settings)
			sendOthers := func() {
				for _, subject := range settings.Subjects {
					js.Send(subject, make([][]byte, 50)...)
				}
			}
			workers := []*worker{start(t, js, Config{Model: &doubler.Model{}}), start(t, js, Config{Model: &doubler.Model{}})}
			messages := doubler.Messages(t, 200, 1)
			for began := time.Now(); time.Since(began) < 3*time.Second; {
				sendOthers()
				js.Send(in, messages...)
				js.AwaitAcks("m")
				testkit.Must(t, stream.Purge(t.Context()))
			}
			for _, w := range workers {
				testkit.Must(t, w.stop())
			}
			sendOthers()
			testkit.Must(t, stream.Purge(t.Context()))
			testkit.Must(t, workOff(t, js))
			testkit.Equal(t, "dead letters", js.Count(dead), 0)
		})
	}
}

func TestAResultThatItsStreamCouldNeverStoreDoesNotStallTheNext(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*jetstream.StreamConfig){
		"max_bytes":    func(c *jetstream.StreamConfig) { c.MaxBytes = 20_000 },
		"max_msg_size": func(c *jetstream.StreamConfig) { c.MaxMsgSize = 20_000 },
		"the store's":  func(*jetstream.StreamConfig) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: 64 << 20, MaxPending: 128 << 20}).ClientURL())
			start(t, js, Config{Model: &doubler.Model{}, Memory: 2 << 30})
			settings := js.Covering(out).CachedInfo().Config
			limit(&settings)
			_, err := js.UpdateStream(t.Context(), settings)
			testkit.Must(t, err)
			text := strings.Repeat("a", 30_000)
			if name == "the store's" {
				text = strings.Repeat("a", 32<<20-200)
			}
			js.Send(in, fmt.Appendf(nil, `{"x":1,"text":"%s"}`, text), []byte(`{"x":2}`))
			js.AwaitAcks("m")
			testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), "message")
			isNext := func(msg jetstream.Msg) bool { return bytes.Contains(msg.Data(), []byte(`"y":4`)) }
			testkit.Equal(t, "the next has its result", slices.ContainsFunc(js.All(out), isNext), true)
		})
	}
}

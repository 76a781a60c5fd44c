package pipeline

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// wantRefusal wants the same from Check and from Run.
func wantRefusal(t *testing.T, js natstest.Client, input string, parts ...string) {
	t.Helper()
	config := Config{JetStream: js.JetStream, Model: &doubler.Model{}, Input: input, UntilIdle: true}
	_, err := Check(t.Context(), config)
	testkit.WantError(t, err, parts...)
	testkit.WantError(t, Run(t.Context(), config), parts...)
}

func (w *worker) awaitWarning(t *testing.T, parts ...string) {
	t.Helper()
	testkit.Eventually(t, "a warning", func() bool { return w.status().Warning != nil })
	testkit.WantError(t, w.status().Warning, parts...)
}

func (w *worker) awaitNoWarning(t *testing.T) {
	t.Helper()
	testkit.Eventually(t, "the end of the warning", func() bool { return w.status().Warning == nil })
}

func serveWith(t *testing.T, config string) natstest.Client {
	t.Helper()
	options, err := server.ProcessConfigFile(testkit.WriteFile(t, "nats.conf", config))
	testkit.Must(t, err)
	return natstest.Connect(t, natstest.Serve(t, *options).ClientURL())
}

func TestAnInputThatCoversTwoStreamsIsRefused(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Covering("events.eu")
	js.Covering("events.us")
	for _, input := range []string{"events.*", "events.>", "*.*"} {
		wantRefusal(t, js, input, "EVENTS_EU", "EVENTS_US", "run a pipeline for each")
	}
}

func TestASecondStreamThatComesLaterShowsInTheStatus(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	js.Covering("events.eu")
	w := start(t, js, Config{Model: &doubler.Model{}, Input: "events.*"})
	js.Covering("events.us")
	w.awaitWarning(t, "EVENTS_US")
	testkit.Must(t, js.DeleteStream(t.Context(), "EVENTS_US"))
	w.awaitNoWarning(t)
}

func TestATransformThatHidesMessagesFromTheConsumerIsRefused(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: "IN", Subjects: []string{"events.>"},
		SubjectTransform: &jetstream.SubjectTransformConfig{Source: "events.old.*", Destination: "events.new.{{wildcard(1)}}"},
	})
	testkit.Must(t, err)
	wantRefusal(t, js, "events.old.*", "stream IN", "subject transform")
	for _, input := range []string{"events.>", "events.*.*", "events.new.*"} {
		_, err := Check(t.Context(), Config{JetStream: js.JetStream, Model: &doubler.Model{}, Input: input})
		testkit.Must(t, err)
	}
}

func TestAConsumerWithPriorityGroupsIsRefused(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	_, err := js.Covering(in).CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: "m", PriorityGroups: []string{"a"}, PriorityPolicy: jetstream.PriorityPolicyOverflow,
	})
	testkit.Must(t, err)
	wantRefusal(t, js, in, "consumer m has priority groups")
}

func TestAPausedConsumerShowsInTheStatus(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	w := start(t, js, Config{Model: &doubler.Model{}})
	_, err := js.PauseConsumer(t.Context(), "VOLLEY_M_IN", "m", time.Now().Add(time.Hour))
	testkit.Must(t, err)
	w.awaitWarning(t, "consumer m is paused")
	_, err = js.ResumeConsumer(t.Context(), "VOLLEY_M_IN", "m")
	testkit.Must(t, err)
	w.awaitNoWarning(t)
}

func TestALeafNodeIsNotTakenForACluster(t *testing.T) {
	t.Parallel()
	hub := natstest.Serve(t, server.Options{JetStreamDomain: "hub", LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: -1}})
	about, err := hub.Varz(nil)
	testkit.Must(t, err)
	hubURL := &url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", about.LeafNode.Port)}
	leaf := natstest.Serve(t, server.Options{
		ServerName: "edge", JetStreamDomain: "edge",
		LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: []*url.URL{hubURL}}}},
	})
	js := natstest.Connect(t, leaf.ClientURL())
	testkit.Equal(t, "the name of the cluster", js.Conn().ConnectedClusterName(), "edge")
	start(t, js, Config{Model: &doubler.Model{}})
	js.Send(in, doubler.Messages(t, 10, 1)...)
	wantScores(t, js, 10)
}

func TestAnAccountThatRequiresMaxBytesWorksWithStreamsOfItsOwn(t *testing.T) {
	t.Parallel()
	js := serveWith(t, `no_auth_user: u
		accounts { A: { jetstream: {max_bytes_required: true}, users: [{user: u, password: p}] } }`)
	wantRefusal(t, js, in, "requires max_bytes", "create one yourself")
	for name, subject := range map[string]string{"IN": in, "OUT": out, "DEAD": dead} {
		settings := jetstream.StreamConfig{Name: name, Subjects: []string{subject}, MaxBytes: 1 << 20, Discard: jetstream.DiscardNew}
		_, err := js.CreateStream(t.Context(), settings)
		testkit.Must(t, err)
	}
	start(t, js, Config{Model: &doubler.Model{}})
	js.Send(in, doubler.Messages(t, 10, 1)...)
	wantScores(t, js, 10)
}

func TestAFullAccountIsWaitedOut(t *testing.T) {
	t.Parallel()
	js := serveWith(t, `no_auth_user: u
		accounts { A: { jetstream: {max_file: 1MB}, users: [{user: u, password: p}] } }`)
	js.Covering(out)
	js.Covering(dead)
	js.Send(in, doubler.Messages(t, 300, 1)...)
	ballast := js.Covering("ballast")
	var err error
	for err == nil {
		_, err = js.Publish(t.Context(), "ballast", make([]byte, 10_000))
	}
	w := start(t, js, Config{Model: &doubler.Model{}})
	testkit.Eventually(t, "the refusal", func() bool { return strings.Contains(w.log.String(), "err_code=10002") })
	testkit.WantError(t, w.status().Problem, "resource limits exceeded for account")
	testkit.Must(t, ballast.Purge(t.Context()))
	wantScores(t, js, 300)
}

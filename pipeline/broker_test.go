package pipeline

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/sinks"
)

func TestABrokerRestartLosesNothing(t *testing.T) {
	t.Parallel()
	options := server.Options{StoreDir: t.TempDir()}
	first := natstest.Serve(t, options)
	js, m := natstest.Connect(t, first.ClientURL()), &doubler.Model{}
	js.Send(in, doubler.Messages(t, 5000, 1)...)
	w := start(t, js, Config{Model: m, MaxBatchSize: 4, AckWait: time.Second})
	testkit.Eventually(t, "some calls", func() bool { return m.Calls.Load() > 50 })
	options.Port = first.Addr().(*net.TCPAddr).Port
	first.Shutdown()
	first.WaitForShutdown()
	testkit.Eventually(t, "the worker to notice", func() bool { return w.status().Problem != nil })
	testkit.WantError(t, w.status().Problem, "the broker is away")
	natstest.Serve(t, options)
	wantScores(t, js, 5000)
}

func TestADeletedConsumerIsRestoredWhereItWas(t *testing.T) {
	t.Parallel()
	js, m := natstest.Start(t), &doubler.Model{}
	all := doubler.Messages(t, 200, 1)
	js.Send(in, all[:100]...)
	testkit.Must(t, func() error { w := start(t, js, Config{Model: m}); js.AwaitAcks("m"); return w.stop() }())
	start(t, js, Config{Model: m})
	testkit.Must(t, js.DeleteConsumer(t.Context(), "VOLLEY_M_IN", "m"))
	js.Send(in, all[100:]...)
	wantScores(t, js, 200)
	testkit.Equal(t, "rows scored", m.Rows.Load(), 200)
}

func TestAGivenConsumerThatIsDeletedEndsTheRun(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	consumer, err := js.Covering("mine").CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "own", FilterSubject: "mine"})
	testkit.Must(t, err)
	w := start(t, js, Config{Model: &doubler.Model{}, Consumer: consumer})
	testkit.Must(t, js.DeleteConsumer(t.Context(), "MINE", "own"))
	testkit.WantError(t, w.wait(), "consumer own", "not found")
}

func TestARecreatedInputIsNotMistakenForDuplicates(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	all := doubler.Messages(t, 40, 1)
	js.Send(in, all[:20]...)
	start(t, js, Config{Model: &doubler.Model{}})
	js.AwaitAcks("m")
	testkit.Must(t, js.DeleteStream(t.Context(), "VOLLEY_M_IN"))
	js.Send(in, all[20:]...)
	wantScores(t, js, 40)
}

func TestAFullOutputStreamPushesBack(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	settings := jetstream.StreamConfig{Name: "OUT", Subjects: []string{out}, MaxMsgs: 10, Discard: jetstream.DiscardNew}
	_, err := js.CreateStream(t.Context(), settings)
	testkit.Must(t, err)
	js.Send(in, doubler.Messages(t, 300, 1)...)
	w := start(t, js, Config{Model: &doubler.Model{}})
	testkit.Eventually(t, "the refusal", func() bool { return strings.Contains(w.log.String(), "maximum messages") })
	if info := js.Info(in, "m"); info.NumAckPending+int(info.NumPending) < 290 {
		t.Fatalf("more than the ten stored were acked: %+v", info)
	}
	settings.MaxMsgs = -1
	_, err = js.UpdateStream(t.Context(), settings)
	testkit.Must(t, err)
	wantScores(t, js, 300)
}

func TestWhatIsTooLargeForAMessageGoesInParts(t *testing.T) {
	t.Parallel()
	const limit = 16 << 10
	js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: limit}).ClientURL())
	full := bytes.Repeat([]byte("?"), limit)
	ids, xs := testkit.Col("id", arrow.PrimitiveTypes.Int64, "[1,2,3]"), testkit.Col("x", arrow.PrimitiveTypes.Int64, "[1,2,3]")
	wide := testkit.Stream(t, ids, xs, testkit.Col("text", arrow.BinaryTypes.String, `["a","`+strings.Repeat("b", limit-700)+`","c"]`))
	js.Send(in, doubler.Message(t, 0, 990), full, wide)
	start(t, js, Config{Model: &doubler.Model{}})
	js.AwaitAcks("m")

	parts, cells := map[string][]string{}, map[string][]string{}
	for _, msg := range js.All(out) {
		source, result := msg.Headers().Get("Volley-Source"), testkit.ReadStream(t, msg.Data())
		parts[source] = append(parts[source], msg.Headers().Get("Volley-Part"))
		for row := range result.Rows {
			cells[source] = append(cells[source], fmt.Sprintf("%s %s %.30s", result.Cells["id"][row], result.Cells["y"][row], result.Cells["_error"][row]))
		}
	}
	testkit.Equal(t, "parts", parts["VOLLEY_M_IN:1"], []string{"1/2", "2/2"})
	testkit.Equal(t, "last row", cells["VOLLEY_M_IN:1"][989], "989 1978 (null)")
	testkit.Equal(t, "rows", cells["VOLLEY_M_IN:3"], []string{"1 2 (null)", "2 (null) the row's result does not fit ", "3 6 (null)"})

	joined := map[string][]byte{}
	for _, msg := range js.All(dead) {
		testkit.WantText(t, msg.Headers().Get("Volley-Bytes"), "/")
		joined[msg.Headers().Get("Volley-Source")] = append(joined[msg.Headers().Get("Volley-Source")], msg.Data()...)
	}
	testkit.Equal(t, "unreadable message", joined["VOLLEY_M_IN:2"], full)
	testkit.ReadStream(t, joined["VOLLEY_M_IN:3"]).Want(t, "id", "2")
}

func TestRescoringIsNotSwallowedAndLeavesTheLiveConsumerAlone(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	all := doubler.Messages(t, 30, 1)
	js.Send(in, all[:20]...)
	live := start(t, js, Config{Model: &doubler.Model{}})
	js.AwaitAcks("m")
	testkit.Must(t, live.stop())
	js.Send(in, all[20:]...)
	sixteenth, err := js.Covering(in).GetMsg(t.Context(), 16)
	testkit.Must(t, err)

	for i, from := range []Start{{Sequence: 16}, {Time: sixteenth.Time}} {
		testkit.Must(t, start(t, js, Config{Model: &doubler.Model{}, Rescore: &from}).wait())
		testkit.Equal(t, "results", js.Count(out), 20+5*(i+1))
	}
	testkit.Equal(t, "left for the live pipeline", js.Info(in, "m").NumPending, 10)
}

func TestPreflightNamesEachTrap(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	for _, settings := range []jetstream.StreamConfig{
		{Name: "IN", Subjects: []string{in}, MaxMsgs: 10},
		{Name: "OUT", Subjects: []string{out}, MaxBytes: 1 << 20, Duplicates: time.Second, RePublish: &jetstream.RePublish{Source: out, Destination: in}},
		{Name: "DEAD", Subjects: []string{dead}, Retention: jetstream.InterestPolicy},
	} {
		_, err := js.CreateStream(t.Context(), settings)
		testkit.Must(t, err)
	}
	_, err := js.CreateConsumer(t.Context(), "IN", jetstream.ConsumerConfig{
		Durable: "m", AckPolicy: jetstream.AckAllPolicy, MaxDeliver: 3, BackOff: []time.Duration{time.Second}, MaxAckPending: 10,
		Metadata: map[string]string{"volley.format": "2"},
	})
	testkit.Must(t, err)
	warnings, err := Check(t.Context(), Config{JetStream: js.JetStream, Model: &doubler.Model{}})
	testkit.WantError(t, err, "ack policy", "republishes to Config.Input", "newer worker",
		"MaxDeliver 3", "nats consumer edit IN m --max-deliver=-1", "no consumer")
	testkit.WantText(t, strings.Join(warnings, "\n"),
		"BackOff", "MaxAckPending 10", "OUT (Config.Output) discards", "duplicate window of 1s")
}

func TestAConsumerOfAWholeStreamMayNotReadItsOwnResults(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	_, err := js.Covering("volley.m.>").CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "m"})
	testkit.Must(t, err)
	_, err = Check(t.Context(), Config{JetStream: js.JetStream, Model: &doubler.Model{}})
	testkit.WantError(t, err, "would read what is written to Config.Output")
}

func TestAnOldStreamsMessageNeverAcksANewOne(t *testing.T) {
	t.Parallel()
	js, slow := natstest.Start(t), &gate{}
	js.Send(in, doubler.Message(t, 0, 1))
	w := start(t, js, Config{Model: &doubler.Model{}, Sinks: []sinks.Sink{slow}})
	testkit.Eventually(t, "the old message", func() bool { return slow.count() == 1 })
	old := js.Info(in, "m")
	testkit.Must(t, js.DeleteStream(t.Context(), old.Stream))
	_, err := js.Covering(in).CreateOrUpdateConsumer(t.Context(), old.Config)
	testkit.Must(t, err)
	js.Send(in, doubler.Message(t, 1, 2))
	testkit.Eventually(t, "the new message", func() bool { return slow.count() == 2 })
	acks, err := js.Conn().SubscribeSync("$JS.ACK.>")
	testkit.Must(t, err)
	slow.waiting[0](nil)
	testkit.Must(t, js.Conn().Flush())
	count, _, _ := acks.Pending()
	testkit.Equal(t, "acks and held messages", []int{count, w.status().Storing}, []int{0, 1})
	slow.waiting[1](nil)
}

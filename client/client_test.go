package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/client"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/pipeline"
)

const in, out = "volley.m.in", "volley.m.out"

var errEnough = errors.New("enough")

// record has the ids from..to, each with a label from a dictionary.
func record(t *testing.T, from, to int) arrow.Record {
	var ids, labels []string
	for id := from; id < to; id++ {
		ids = append(ids, fmt.Sprint(id))
		labels = append(labels, fmt.Sprintf(`"label %d"`, id/3))
	}
	numbers := "[" + strings.Join(ids, ",") + "]"
	dictionary := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	return testkit.Record(t,
		testkit.Col("id", arrow.PrimitiveTypes.Int64, numbers),
		testkit.Col("x", arrow.PrimitiveTypes.Int64, numbers),
		testkit.Col("label", dictionary, "["+strings.Join(labels, ",")+"]"))
}

func producer(t *testing.T, js natstest.Client) *client.Producer {
	js.Covering(in)
	p, err := client.NewProducer(t.Context(), js, in)
	testkit.Must(t, err)
	t.Cleanup(p.Close)
	return p
}

func scoreAll(t *testing.T, js natstest.Client) {
	config := pipeline.Config{JetStream: js, Model: &doubler.Model{}, UntilIdle: true, Logger: slog.New(slog.DiscardHandler)}
	testkit.Must(t, pipeline.Run(t.Context(), config))
}

func consumer(t *testing.T, js natstest.Client) jetstream.Consumer {
	c, err := js.Covering(out).CreateOrUpdateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader"})
	testkit.Must(t, err)
	return c
}

// readRows returns each result as an IPC stream, once they have so many rows and are acked.
func readRows(t *testing.T, js natstest.Client, rows int) (results [][]byte) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	testkit.Must(t, client.Read(ctx, consumer(t, js), func(result client.Result) error {
		testkit.Equal(t, "model and part", result.Header.Get("Volley-Model")+result.Header.Get("Volley-Part"), "m")
		results = append(results, testkit.WriteStream(t, result.Record))
		if rows -= int(result.Record.NumRows()); rows <= 0 {
			cancel()
		}
		return nil
	}))
	testkit.Eventually(t, "all acks", func() bool { return js.Info(out, "reader").NumAckPending == 0 })
	for _, result := range results {
		cells := testkit.ReadStream(t, result).Cells
		for row, id := range cells["id"] {
			number, _ := strconv.Atoi(id)
			testkit.Equal(t, "label", cells["label"][row], fmt.Sprint("label ", number/3))
		}
	}
	return results
}

func TestALargeRecordIsCutToFitTheServer(t *testing.T) {
	js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: 16 << 10}).ClientURL())
	p := producer(t, js)
	testkit.Must(t, p.Publish(t.Context(), record(t, 0, 0)))
	testkit.Must(t, p.Publish(t.Context(), record(t, 0, 5010).NewSlice(0, 10)))
	testkit.Must(t, p.Publish(t.Context(), record(t, 0, 5010).NewSlice(10, 5010)))
	testkit.Equal(t, "it was cut", js.Count(in) > 3, true)
	scoreAll(t, js)
	doubler.WantResults(t, readRows(t, js, 5010), 5010)
}

func TestARowThatCannotFitKeepsTheWholeRecordBack(t *testing.T) {
	js := natstest.Start(t)
	large := testkit.Record(t, testkit.Col("s", arrow.BinaryTypes.String, `["a","`+strings.Repeat("x", 2<<20)+`"]`))
	testkit.WantError(t, producer(t, js).Publish(t.Context(), large), "row 2", "max_payload")
	testkit.Equal(t, "messages", js.Count(in), 0)
}

func TestASubjectWithoutAStreamIsRefused(t *testing.T) {
	_, err := client.NewProducer(t.Context(), natstest.Start(t), "volley.typo.in")
	testkit.WantError(t, err, "volley.typo.in")
}

// partsOf scores a record into an output stream of small messages, and takes them out again.
func partsOf(t *testing.T, js natstest.Client, r arrow.Record) []jetstream.Msg {
	config := jetstream.StreamConfig{Name: "OUT", Subjects: []string{out}, MaxMsgSize: 8 << 10}
	_, err := js.CreateStream(t.Context(), config)
	testkit.Must(t, err)
	testkit.Must(t, producer(t, js).Publish(t.Context(), r))
	scoreAll(t, js)
	parts := js.All(out)
	testkit.Equal(t, "there are several parts", len(parts) > 2, true)
	testkit.Must(t, js.DeleteStream(t.Context(), "OUT"))
	return parts
}

func TestPartsAreJoinedInAnyOrderAndAmongOthers(t *testing.T) {
	js := natstest.Start(t)
	parts := append(partsOf(t, js, record(t, 0, 1000)), partsOf(t, js, record(t, 1000, 2500))...)
	js.Covering(out)
	for _, i := range testkit.Random().Perm(len(parts)) {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: out, Header: parts[i].Headers(), Data: parts[i].Data()})
		testkit.Must(t, err)
	}
	results := readRows(t, js, 2500)
	testkit.Equal(t, "results", len(results), 2)
	doubler.WantResults(t, results, 2500)
	for _, result := range results {
		ids := testkit.ReadStream(t, result).Cells["id"]
		byNumber := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
		testkit.Equal(t, "the rows are in order", slices.IsSortedFunc(ids, byNumber), true)
	}
}

func TestNothingIsAckedThatWasNotHandled(t *testing.T) {
	js := natstest.Start(t)
	testkit.Must(t, producer(t, js).Publish(t.Context(), record(t, 0, 1)))
	scoreAll(t, js)
	fail := func(client.Result) error { return errEnough }
	testkit.WantError(t, client.Read(t.Context(), consumer(t, js), fail), "enough")

	js.Send(out, []byte("no Arrow"))
	ordered, err := js.Covering(out).OrderedConsumer(t.Context(), jetstream.OrderedConsumerConfig{})
	testkit.Must(t, err)
	err = client.Read(t.Context(), ordered, func(client.Result) error { return nil })
	testkit.WantError(t, err, "message 2 of stream VOLLEY_M_OUT")
	testkit.Equal(t, "acked", js.Info(out, "reader").AckFloor.Stream, 0)
}

// Relay is the least that a worker must do: consume, publish a result of a given
// size with Volley's headers, and ack when that is stored.
//
// Usage: relay NATS_URL RESULT_BYTES PREFETCH
package main

import (
	"context"
	"log"
	"math"
	"os"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	conn := must(nats.Connect(os.Args[1]))
	result := make([]byte, must(strconv.Atoi(os.Args[2])))
	prefetch := must(strconv.Atoi(os.Args[3]))
	var mu sync.Mutex
	inputs := map[*nats.Msg]jetstream.Msg{}
	js := must(jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(math.MaxInt32),
		jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { log.Fatal(err) }),
		jetstream.WithPublishAsyncAckHandler(func(_ jetstream.JetStream, out *nats.Msg, _ *jetstream.PubAck) {
			mu.Lock()
			in := inputs[out]
			delete(inputs, out)
			mu.Unlock()
			must(0, in.Ack())
		})))
	consumer := must(js.CreateConsumer(context.Background(), "VOLLEY_BENCH_IN", jetstream.ConsumerConfig{
		Durable:       "bench",
		FilterSubject: "volley.bench.in",
		MaxAckPending: -1,
	}))
	must(consumer.Consume(func(in jetstream.Msg) {
		meta := must(in.Metadata())
		source := meta.Stream + ":" + strconv.FormatUint(meta.Sequence.Stream, 10)
		out := &nats.Msg{Subject: "volley.bench.out", Data: result, Header: nats.Header{
			jetstream.MsgIDHeader: {"bench:0:" + source + ":" + strconv.FormatInt(meta.Timestamp.UnixNano(), 36) +
				":r"},
			"Volley-Source":        {source},
			"Volley-Model":         {"trees20"},
			"Volley-Model-Version": {"0123456789ab"},
			"Volley-Format":        {"1"},
		}}
		mu.Lock()
		inputs[out] = in
		mu.Unlock()
		must(js.PublishMsgAsync(out))
	}, jetstream.PullMaxMessages(prefetch)))
	log.Print(`"scoring"`)
	select {}
}

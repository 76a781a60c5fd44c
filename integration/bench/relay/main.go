// Relay is the least that a worker must do: consume, publish a result of a given
// size with Volley's headers, and ack when that is stored. With a bucket, it first gets
// the value of each message's id, without waiting for one before it asks for the next.
//
// Usage: relay NATS_URL RESULT_BYTES PREFETCH [BUCKET]
package main

import (
	"bytes"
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
	answer := func(in jetstream.Msg) {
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
	}
	if len(os.Args) > 4 {
		answer = afterGet(conn, os.Args[4], answer)
	}
	must(consumer.Consume(answer, jetstream.PullMaxMessages(prefetch)))
	log.Print(`"scoring"`)
	select {}
}

// afterGet takes messages that start with {"id": NUMBER,.
func afterGet(conn *nats.Conn, bucket string, answer func(jetstream.Msg)) func(jetstream.Msg) {
	var mu sync.Mutex
	waiting := map[string]jetstream.Msg{}
	inbox := conn.NewInbox() + "."
	must(conn.Subscribe(inbox+"*", func(value *nats.Msg) {
		if len(value.Data) == 0 {
			log.Fatal("a key is missing")
		}
		mu.Lock()
		in := waiting[value.Subject]
		delete(waiting, value.Subject)
		mu.Unlock()
		answer(in)
	}))
	get := "$JS.API.DIRECT.GET.KV_" + bucket + ".$KV." + bucket + "."
	count := 0
	return func(in jetstream.Msg) {
		id, _, _ := bytes.Cut(in.Data()[len(`{"id": `):], []byte(","))
		count++
		reply := inbox + strconv.Itoa(count)
		mu.Lock()
		waiting[reply] = in
		mu.Unlock()
		must(0, conn.PublishRequest(get+string(id), reply, nil))
	}
}

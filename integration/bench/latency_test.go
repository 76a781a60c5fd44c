//go:build real

package bench

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func whileScoring(b *testing.B, c consumer, run func(natstest.Client)) {
	withBroker(b, func(js natstest.Client, _ *rig.NATS) {
		p := rig.Start(b, c(js.URL))
		defer p.Kill()
		p.Await(b, `"scoring"`)
		run(js)
	})
}

// offer sends the load at a rate, whether the consumer keeps up or not. It returns
// the milliseconds from when each message was due to when its result was stored.
func (l load) offer(b *testing.B, c consumer, perSecond float64) (latencies []float64) {
	whileScoring(b, c, func(js natstest.Client) {
		began := time.Now()
		due := func(i int) time.Time { return began.Add(time.Duration(float64(i) / perSecond * 1e9)) }
		for i := range l.count {
			time.Sleep(time.Until(due(i)))
			testkit.Must(b, js.Conn().Publish(in, l.payloads[i%len(l.payloads)]))
		}
		testkit.Must(b, js.Conn().Flush())
		js.AwaitAcks("bench")
		l.check(b, js)
		for _, msg := range js.All(out) {
			meta, _ := msg.Metadata()
			_, source, _ := strings.Cut(msg.Headers().Get("Volley-Source"), ":")
			// The first messages warm the processes up.
			if sequence, _ := strconv.Atoi(source); sequence > l.count/6 {
				latencies = append(latencies, meta.Timestamp.Sub(due(sequence-1)).Seconds()*1000)
			}
		}
	})
	slices.Sort(latencies)
	return latencies
}

// fullLoad is the messages a second that get through while they are being sent, which costs the broker too.
func (l load) fullLoad(b *testing.B, c consumer) (perSecond float64) {
	whileScoring(b, c, func(js natstest.Client) {
		began := time.Now()
		l.store(js)
		js.AwaitAcks("bench")
		perSecond = float64(l.count) / time.Since(began).Seconds()
	})
	return perSecond
}

func BenchmarkLatency(b *testing.B) {
	const maxDelay = 1
	l := oneRow(b, "one-row.bin", 100_000)
	bare, half := relay(b, l.resultBytes(b, trees20(b)), 1000), l.fullLoad(b, trees20(b))/2
	l.count = int(6 * half)
	p99 := func(name string, l load, c consumer) side {
		return side{name, func() float64 {
			latencies := l.offer(b, c, half)
			return latencies[len(latencies)*99/100]
		}}
	}
	all := takeTurns(b, "ms", p99("relay", l.unscored(), bare), p99("worker", l, trees20(b)))
	var added []float64
	for round, own := range all["worker"] {
		added = append(added, own-all["relay"][round]-maxDelay)
	}
	b.ReportMetric(median(added), "added-ms")
	b.ReportMetric(half, "offered/s")
}

//go:build real

package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

const in, out = "volley.bench.in", "volley.bench.out"

// load is a number of messages, made by repeating some payloads.
type load struct {
	payloads    [][]byte
	count, rows int
	// skipped are the rows of each message that get no result.
	skipped int
	// scores is by id. It is nil for a relay.
	scores []float32
	// prepare, if set, is given each new server.
	prepare func(natstest.Client)
}

func (l load) unscored() load { l.scores = nil; return l }

// consumer makes the command that reads from a server.
type consumer func(url string) *exec.Cmd

func worker(args ...string) consumer {
	return func(url string) *exec.Cmd {
		return rig.Worker(slices.Concat([]string{"run", "--name", "bench", "--nats", url}, args)...)
	}
}

func relay(b *testing.B, resultBytes, prefetch int) consumer {
	return func(url string) *exec.Cmd {
		return rig.Command(data(b, "relay"), url, strconv.Itoa(resultBytes), strconv.Itoa(prefetch))
	}
}

// withBroker gives a run a server of its own, with its streams on disk.
func withBroker(b *testing.B, run func(natstest.Client, *rig.NATS)) {
	store := b.TempDir()
	server := rig.StartNATS(b, "", "-sd", store)
	js := natstest.Connect(b, server.URL)
	js.Covering(in)
	js.Covering(out)
	run(js, server)
	js.Conn().Close()
	server.Kill()
	testkit.Must(b, os.RemoveAll(store))
}

type outcome struct {
	rowsPerSecond, peakMB, mappedMB float64
	// These are the CPU time for each message.
	ownMicros, brokerMicros float64
	resultBytes             int
}

func (l load) store(js natstest.Client) {
	for sent := 0; sent < l.count; sent += len(l.payloads) {
		for some := range slices.Chunk(l.payloads[:min(len(l.payloads), l.count-sent)], 1024) {
			js.Send(in, some...)
		}
	}
}

// drain stores the load, and then starts the consumers. The rate is by the
// server's clock, from the first result to the last.
func (l load) drain(b *testing.B, consumers ...consumer) (o outcome) {
	withBroker(b, func(js natstest.Client, broker *rig.NATS) {
		if l.prepare != nil {
			l.prepare(js)
		}
		l.store(js)
		brokerBefore := broker.CPUSeconds()
		var running []*rig.Process
		for _, c := range consumers {
			running = append(running, rig.Start(b, c(js.URL)))
		}
		stream := js.Covering(out)
		for state := stream.CachedInfo().State; ; {
			if int(state.Msgs) >= l.count {
				o.rowsPerSecond = float64((l.count-1)*l.rows) / state.LastTime.Sub(state.FirstTime).Seconds()
				break
			}
			time.Sleep(100 * time.Millisecond)
			info, err := stream.Info(context.Background())
			if testkit.Must(b, err); running[0].Ended() {
				b.Fatal(running[0].Log.String())
			}
			state = info.State
		}
		js.AwaitAcks("bench")
		o.brokerMicros = (broker.CPUSeconds() - brokerBefore) * 1e6 / float64(l.count)
		for _, p := range running {
			o.ownMicros += p.CPUSeconds() * 1e6 / float64(l.count)
			o.peakMB = max(o.peakMB, p.PeakMB())
			o.mappedMB = p.MappedMB()
			p.Kill()
		}
		o.resultBytes = l.check(b, js)
	})
	return o
}

// check wants one right result for each message, and returns the size of one.
func (l load) check(b *testing.B, js natstest.Client) int {
	results, sources := js.All(out), map[string]bool{}
	parser := message.NewParser(1 << 20)
	for _, msg := range results {
		if sources[msg.Headers().Get("Volley-Source")] = true; l.scores == nil {
			continue
		}
		result, err := parser.Parse(msg.Data())
		testkit.Must(b, err)
		testkit.Equal(b, "rows", result.Rows(), l.rows-l.skipped)
		for _, batch := range result.Batches {
			wantScores(b, batch, l.scores)
		}
	}
	testkit.Equal(b, "results and sources", []int{len(results), len(sources)}, []int{l.count, l.count})
	return len(results[0].Data())
}

func (l load) side(b *testing.B, name string, consumers ...consumer) side {
	var own, broker, peak, mapped []float64
	return side{name, func() float64 {
		o := l.drain(b, consumers...)
		own, broker = append(own, o.ownMicros), append(broker, o.brokerMicros)
		peak, mapped = append(peak, o.peakMB), append(mapped, o.mappedMB)
		if len(own) == *rounds {
			fmt.Printf("  %-28s CPU for a message: %.1f µs, and the broker's %.1f µs\n", name, median(own), median(broker))
			fmt.Printf("  %-28s memory: %.0f MB at the peak, and %.0f MB of mapped files\n", name, median(peak), median(mapped))
		}
		return o.rowsPerSecond
	}}
}

// resultBytes is the size of what the consumer publishes for a message.
func (l load) resultBytes(b *testing.B, c consumer) int {
	l.count = 2
	return l.drain(b, c).resultBytes
}

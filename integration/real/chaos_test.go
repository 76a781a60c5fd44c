//go:build real

package real

import (
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 1, "rounds of faults in TestChaos, each with about 120,000 rows")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seed of TestChaos")
)

const chaosIn, chaosOut, chaosDead = "volley.m.in", "volley.m.out", "volley.m.dead"

type chaos struct {
	*testing.T
	random    *rand.Rand
	nodes     []*rig.NATS
	js        natstest.Client
	publisher *publish.Publisher
	model     *rig.FaultyModel
	workers   [3]*rig.Process
	// rows counts those sent. The id of a poison row is negative.
	rows, poison int
}

func TestChaos(t *testing.T) {
	t.Parallel()
	runChaos(t, "")
}

func TestChaosOnTheOldestNATS(t *testing.T) {
	t.Parallel()
	runChaos(t, "nats-oldest/nats-server")
}

func runChaos(t *testing.T, server string) {
	c := &chaos{T: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), nodes: rig.StartCluster(t, server), model: rig.StartFaultyModel(t)}
	c.js = natstest.Connect(t, strings.Join([]string{c.nodes[0].URL, c.nodes[1].URL, c.nodes[2].URL}, ","))
	c.model.Delay = 10 * time.Millisecond
	c.awaitCluster()
	var err error
	c.publisher, err = publish.New(c.js.Conn(), slog.New(slog.DiscardHandler))
	testkit.Must(t, err)
	defer c.publisher.Close()
	for i := range c.workers {
		c.startWorker(i)
	}
	faults := []func(){
		c.killWorker, c.killWorker, func() { c.killLeader(chaosIn) }, func() { c.killLeader(chaosOut) },
		func() { c.harmModel(rig.Away) }, func() { c.harmModel(rig.Errors) }, func() { c.harmModel(rig.Slow) }, func() { c.harmModel(rig.DropsCalls) },
	}
	for range *chaosRounds {
		for _, i := range c.random.Perm(len(faults)) {
			c.send(15_000)
			testkit.Eventually(t, "rows in flight for the fault to strike", func() bool {
				info := c.js.Info(chaosIn, "m")
				if info != nil && info.NumAckPending == 0 && info.NumPending == 0 {
					c.send(1000)
				}
				return info != nil && info.NumAckPending > 0
			})
			faults[i]()
		}
	}
	c.model.Set(rig.Healthy)
	c.js.AwaitAcks("m")
	for _, worker := range c.workers {
		worker.Terminate(t)
	}
	c.wantEachRowOnce()
	t.Logf("%d rows, %d of them poison, through %d faults; the model answered %d", c.rows, c.poison, *chaosRounds*len(faults), c.model.Rows.Load())
}

func (c *chaos) startWorker(i int) {
	c.workers[i] = rig.Start(c, rig.Worker("run", "--model", c.model.Ref, "--nats", c.js.URL, "--ack-wait", "2s", "--max-batch-size", "64", "--concurrency", "2"))
}

func (c *chaos) send(rows int) {
	var messages []*nats.Msg
	for end := c.rows + rows; c.rows < end; {
		ids := make([]int, []int{0, 1, 1, 1, 7, 65, 100, 1000}[c.random.IntN(8)])
		for i := range ids {
			if c.rows++; c.random.IntN(4000) == 0 {
				ids[i], c.poison = -c.rows, c.poison+1
			} else {
				ids[i] = c.rows
			}
		}
		id := strconv.Itoa(end) + "/" + strconv.Itoa(len(messages))
		messages = append(messages, &nats.Msg{Subject: chaosIn, Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: rig.Numbers(c, ids...)})
	}
	testkit.Must(c, c.publisher.Store(c.Context(), messages...))
}

// pause is the length of a fault, and waits for nothing.
func (c *chaos) pause() { time.Sleep(time.Duration(100+c.random.IntN(1500)) * time.Millisecond) }

func (c *chaos) killWorker() {
	i := c.random.IntN(len(c.workers))
	if c.workers[i].Ended() {
		c.Fatalf("a worker ended by itself:\n%s", c.workers[i].Log.String())
	}
	c.workers[i].Kill()
	c.startWorker(i)
}

// harmModel leaves slow replies on, so that later faults find rows in flight.
func (c *chaos) harmModel(fault rig.Fault) {
	c.model.Set(fault)
	if c.pause(); fault != rig.Slow {
		c.model.Set(rig.Healthy)
	}
}

func (c *chaos) killLeader(subject string) {
	leader := c.awaitCluster()[subject]
	node := c.nodes[slices.IndexFunc(c.nodes, func(n *rig.NATS) bool { return n.Name == leader })]
	c.send(2000)
	node.Kill()
	c.pause()
	node.Restart(c)
}

// awaitCluster waits until a node can be lost, and returns the leader of each subject.
func (c *chaos) awaitCluster() map[string]string {
	leaders := map[string]string{}
	for _, subject := range []string{chaosIn, chaosOut, chaosDead} {
		testkit.Eventually(c, "all replicas of "+subject, func() bool {
			ctx, cancel := context.WithTimeout(c.Context(), time.Second)
			defer cancel()
			stream, err := streams.Ensure(ctx, c.js, subject, 3)
			if err != nil {
				return false
			}
			cluster := stream.CachedInfo().Cluster
			leaders[subject] = cluster.Leader
			return cluster.Leader != "" && len(cluster.Replicas) == 2 && cluster.Replicas[0].Current && cluster.Replicas[1].Current
		})
	}
	return leaders
}

func (c *chaos) wantEachRowOnce() {
	c.awaitCluster()
	seen, failed := map[int]bool{}, []string{}
	for _, msg := range c.js.All(chaosOut) {
		result := testkit.ReadStream(c, msg.Data())
		for row, text := range result.Cells["id"] {
			id, _ := strconv.Atoi(text)
			y, reason := result.Cells["y"][row], result.Cells["_error"][row]
			if right := id > 0 && y == strconv.Itoa(2*id) && reason == testkit.Null || id < 0 && y == testkit.Null && reason != testkit.Null; !right || seen[id] {
				c.Fatalf("row %d (seen before: %v) has y %s and error %s", id, seen[id], y, reason)
			}
			if seen[id] = true; id < 0 {
				failed = append(failed, text)
			}
		}
	}
	letters := []string{}
	for _, msg := range c.js.All(chaosDead) {
		letters = append(letters, testkit.ReadStream(c, msg.Data()).Cells["id"]...)
	}
	testkit.Equal(c, "rows and failed rows", []int{len(seen), len(failed)}, []int{c.rows, c.poison})
	testkit.Equal(c, "dead letters", slices.Sorted(slices.Values(letters)), slices.Sorted(slices.Values(failed)))
}

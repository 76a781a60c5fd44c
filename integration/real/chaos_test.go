//go:build real

package real

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/jet/publish"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 1, "rounds of faults in TestChaos, each with 150,000 rows or more")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "seed of TestChaos")
)

const chaosIn, chaosOut, chaosDead, chaosBallast = "volley.m.in", "volley.m.out", "volley.m.dead", "ballast"

const chaosBucket = "$KV.shops.>"

type chaos struct {
	*testing.T
	random         *rand.Rand
	nodes          []*rig.NATS
	js             natstest.Client
	publisher      *publish.Publisher
	model          *rig.FaultyModel
	shadow, canary *rig.FaultyModel
	store          *rig.Postgres
	workers        [3]*rig.Process
	// toModel is shared, and toNodes has each worker's own proxies.
	toModel *testkit.Proxy
	toNodes [3][]*testkit.Proxy
	// rows counts those sent. The id of a poison row is negative.
	rows, poison int
	faults       int
}

func TestChaos(t *testing.T) {
	t.Parallel()
	c := startChaos(t, "", 2*time.Minute)
	for range *chaosRounds {
		c.round(c.killInputLeader, c.killOutputLeader, c.fillOutput, c.killStore, c.killBucketLeader,
			c.harmSeconds(rig.Hangs), c.harmSeconds(rig.Errors), c.harmSeconds(rig.Away))
	}
	c.finish()
}

func TestChaosOnTheOldestNATS(t *testing.T) {
	t.Parallel()
	c := startChaos(t, "nats-oldest/nats-server", 20*time.Second)
	for range *chaosRounds {
		c.round(c.killInputLeader, c.killOutputLeader)
	}
	c.finish()

	// This server loses confirmed messages of any client if a node crashes after a stream was full.
	settings := c.js.Covering(chaosOut).CachedInfo().Config
	settings.MaxMsgs = 1 << 30
	_, err := c.js.UpdateStream(t.Context(), settings)
	testkit.Must(t, err)
	rig.Run(t, rig.Worker("check", "--model", rig.Path("examples/penguins.json"), "--nats", c.nodes[0].URL, "--output", chaosOut)).
		Want(t, 1, "upgrade to 2.12", "nats stream edit")
}

func startChaos(t *testing.T, server string, window time.Duration) *chaos {
	c := &chaos{T: t, random: rand.New(rand.NewPCG(*chaosSeed, 0)), nodes: rig.StartCluster(t, server), model: rig.StartFaultyModel(t)}
	c.js = natstest.Connect(t, strings.Join([]string{c.nodes[0].URL, c.nodes[1].URL, c.nodes[2].URL}, ","))
	c.model.Delay = 10 * time.Millisecond
	c.model.Caches = true
	c.model.FailsEveryWay = true
	c.shadow, c.canary = rig.StartFaultyModel(t), rig.StartFaultyModel(t)
	c.startProxies()
	c.fillStores()
	c.limitOutput(window)
	var err error
	c.publisher, err = publish.New(c.js.Conn(), slog.New(slog.DiscardHandler))
	testkit.Must(t, err)
	t.Cleanup(c.publisher.Close)
	for i := range c.workers {
		c.startWorker(i)
	}
	return c
}

// round mixes the broker's faults with those of the workers, the model and the network.
func (c *chaos) round(brokerFaults ...func()) {
	faults := append(brokerFaults, c.killWorker, c.killWorker, c.toModel.Silence, c.silenceWorker)
	for _, fault := range []rig.Fault{rig.Away, rig.Errors, rig.Slow, rig.DropsCalls} {
		faults = append(faults, func() { c.harmModel(fault) })
	}
	for _, i := range c.random.Perm(len(faults)) {
		c.send(15_000)
		c.awaitFlow()
		faults[i]()
		c.faults++
	}
	c.model.Set(rig.Healthy)
	c.awaitBacklog()
}

func (c *chaos) finish() {
	c.js.AwaitAcks("m")
	for _, worker := range c.workers {
		worker.Terminate(c)
	}
	c.wantEachRowOnce()
	c.Logf("%d rows, %d of them poison, through %d faults; the model answered %d", c.rows, c.poison, c.faults, c.model.Rows.Load())
}

func (c *chaos) startProxies() {
	ref, err := url.Parse(c.model.Ref)
	testkit.Must(c, err)
	c.toModel = testkit.StartProxy(c, ref.Host)
	for i := range c.toNodes {
		for _, node := range c.nodes {
			c.toNodes[i] = append(c.toNodes[i], testkit.StartProxy(c, strings.TrimPrefix(node.URL, "nats://")))
		}
	}
}

func (c *chaos) startWorker(i int) {
	var urls []string
	for _, proxy := range c.toNodes[i] {
		urls = append(urls, "nats://"+proxy.Address)
	}
	c.workers[i] = rig.Start(c, rig.Worker("run", "--model", "http://"+c.toModel.Address+"/v2/models/m", "--nats", strings.Join(urls, ","),
		"--ack-wait", "2s", "--timeout", "1s", "--max-batch-size", "64", "--concurrency", "2",
		"--lookup", "kv:shops?key=shop", "--lookup", c.store.URL+"&table=towns&key=town", "--keep", "id,size",
		"--shadow", c.shadow.Ref, "--shadow-wait", "300ms", "--canary", c.canary.Ref, "--canary-share", "20%", "--canary-wait", "300ms"))
}

// shops is how many keys there are. Shop n lies in town n+1, which has the size n+2.
const shops = 20

func (c *chaos) fillStores() {
	c.store = rig.StartPostgres(c)
	c.store.Query(c, fmt.Sprintf("CREATE TABLE towns AS SELECT town, town + 1 AS size FROM generate_series(1, %d) AS town", shops))
	bucket, err := c.js.CreateKeyValue(c.Context(), jetstream.KeyValueConfig{Bucket: "shops", Replicas: 3})
	testkit.Must(c, err)
	for shop := range shops {
		_, err := bucket.Put(c.Context(), strconv.Itoa(shop), fmt.Appendf(nil, `{"town":%d}`, shop+1))
		testkit.Must(c, err)
	}
}

func shopOf(id int) int { return max(id, -id) % shops }

// encode writes the rows as Arrow, or in one of the forms of JSON.
func (c *chaos) encode(ids []int) []byte {
	var numbers, keys, objects []string
	for _, id := range ids {
		numbers, keys = append(numbers, strconv.Itoa(id)), append(keys, strconv.Itoa(shopOf(id)))
		objects = append(objects, fmt.Sprintf(`{"id":%d,"x":%[1]d,"shop":%d}`, id, shopOf(id)))
	}
	list := func(items []string) string { return "[" + strings.Join(items, ",") + "]" }
	switch way := c.random.IntN(4); {
	case way == 0:
		return []byte(list(objects))
	case way == 1 && len(ids) > 0:
		return []byte(strings.Join(objects, "\n"))
	}
	whole := arrow.PrimitiveTypes.Int64
	return testkit.Stream(c, testkit.Col("id", whole, list(numbers)), testkit.Col("x", whole, list(numbers)), testkit.Col("shop", whole, list(keys)))
}

// cells reads a message of either format with the libraries.
func (c *chaos) cells(data []byte) map[string][]string {
	if data[0] != '{' && data[0] != '[' {
		return testkit.ReadStream(c, data).Cells
	}
	if data[0] == '{' {
		data = fmt.Appendf(nil, "[%s]", bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte(",")))
	}
	var rows []map[string]json.RawMessage
	testkit.Must(c, json.Unmarshal(data, &rows))
	cells := map[string][]string{}
	for _, row := range rows {
		for name, value := range row {
			cells[name] = append(cells[name], strings.Replace(string(value), "null", testkit.Null, 1))
		}
	}
	return cells
}

func (c *chaos) killStore() {
	c.store.Crash()
	c.pause()
	c.store.Restart(c)
}

func (c *chaos) harmSeconds(fault rig.Fault) func() {
	return func() {
		c.shadow.Set(fault)
		c.canary.Set(fault)
		c.awaitFlow()
		c.pause()
		c.shadow.Set(rig.Healthy)
		c.canary.Set(rig.Healthy)
	}
}

// awaitFlow waits until rows are being scored, so that the next fault has some to strike.
func (c *chaos) awaitFlow() {
	before := c.model.Rows.Load()
	testkit.Eventually(c, "rows in flight", func() bool {
		info := c.js.Info(chaosIn, "m")
		if info != nil && info.NumPending == 0 {
			c.send(1000)
		}
		return info != nil && info.NumAckPending > 0 && c.model.Rows.Load() > before+1000
	})
}

// awaitBacklog keeps a round's rows from outlasting its faults. It fails if the workers stall.
func (c *chaos) awaitBacklog() {
	// After random failures, the proof against a row that hangs can take 200 timeouts.
	const patience = 5 * time.Minute
	began := time.Now()
	lastProgress := began
	for left := math.MaxInt; left > 0; time.Sleep(50 * time.Millisecond) {
		if time.Since(lastProgress) > patience {
			c.Fatalf("%d messages are left, and none was settled in %s", left, patience)
		}
		info := c.js.Info(chaosIn, "m")
		if info != nil && int(info.NumPending)+info.NumAckPending < left {
			left = int(info.NumPending) + info.NumAckPending
			lastProgress = time.Now()
		}
	}
	c.Logf("all was settled %s after the round's last fault", time.Since(began).Round(time.Second))
}

func (c *chaos) send(rows int) {
	var messages []*nats.Msg
	for end := c.rows + rows; c.rows < end; {
		ids := make([]int, []int{0, 1, 1, 1, 7, 65, 100, 1000}[c.random.IntN(8)])
		for i := range ids {
			if c.rows++; c.random.IntN(4000) == 0 {
				// The last digits choose the way that it fails, each in turn.
				ids[i], c.poison = -(c.rows*rig.WaysToFail + c.poison%rig.WaysToFail), c.poison+1
			} else {
				ids[i] = c.rows
			}
		}
		id := strconv.Itoa(end) + "/" + strconv.Itoa(len(messages))
		messages = append(messages, &nats.Msg{Subject: chaosIn, Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: c.encode(ids)})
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

func (c *chaos) silenceWorker() {
	for _, proxy := range c.toNodes[c.random.IntN(len(c.toNodes))] {
		proxy.Silence()
	}
}

// limitOutput leaves room for all results, and for ballast beside them.
func (c *chaos) limitOutput(window time.Duration) {
	c.awaitCluster()
	settings := c.js.Covering(chaosOut).CachedInfo().Config
	settings.Subjects = append(settings.Subjects, chaosBallast)
	settings.Duplicates = window
	if !strings.HasPrefix(c.js.Conn().ConnectedServerVersion(), "2.10.") {
		settings.MaxMsgs = int64(*chaosRounds+1) * 4000
	}
	_, err := c.js.UpdateStream(c.Context(), settings)
	testkit.Must(c, err)
}

// fillOutput makes room again by a purge.
func (c *chaos) fillOutput() {
	c.awaitCluster()
	testkit.Eventually(c, "a full output", func() bool {
		info := c.js.Covering(chaosOut).CachedInfo()
		room := int(info.Config.MaxMsgs) - int(info.State.Msgs)
		for range min(room, 1000) {
			testkit.Must(c, c.js.Conn().Publish(chaosBallast, nil))
		}
		return room <= 0
	})
	c.send(2000)
	c.pause()
	testkit.Must(c, c.js.Covering(chaosOut).Purge(c.Context(), jetstream.WithPurgeSubject(chaosBallast)))
}

func (c *chaos) node(name string) *rig.NATS {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *rig.NATS) bool { return n.Name == name })]
}

func (c *chaos) killInputLeader() { c.killLeader(chaosIn) }

func (c *chaos) killOutputLeader() { c.killLeader(chaosOut) }

func (c *chaos) killBucketLeader() { c.killLeader(chaosBucket) }

func (c *chaos) killLeader(subject string) {
	node := c.node(c.awaitCluster()[subject])
	c.send(2000)
	node.Kill()
	c.pause()
	node.Restart(c)
}

// awaitCluster waits until a node can be lost, and returns the leader of each subject.
func (c *chaos) awaitCluster() map[string]string {
	leaders := map[string]string{}
	for _, subject := range []string{chaosIn, chaosOut, chaosDead, chaosBucket} {
		since := time.Now()
		testkit.Eventually(c, "all replicas of "+subject, func() bool {
			ctx, cancel := context.WithTimeout(c.Context(), time.Second)
			defer cancel()
			stream, err := streams.Ensure(ctx, c.js, subject, 3)
			if err != nil {
				return false
			}
			cluster := stream.CachedInfo().Cluster
			leaders[subject] = cluster.Leader
			behind := slices.IndexFunc(cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
			// After kill -9, NATS 2.10 sometimes comes back with a replica that never speaks again.
			if cluster.Leader != "" && behind >= 0 && time.Since(since) > 15*time.Second {
				c.Logf("restarting %s, whose replica of %s stays behind", cluster.Replicas[behind].Name, subject)
				node := c.node(cluster.Replicas[behind].Name)
				node.Kill()
				node.Restart(c)
				since = time.Now()
			}
			return cluster.Leader != "" && len(cluster.Replicas) == 2 && behind < 0
		})
	}
	return leaders
}

// firstCopies leaves out a message that was stored again after the duplicate window.
func (c *chaos) firstCopies(subject string) (messages []jetstream.Msg) {
	window := c.js.Covering(subject).CachedInfo().Config.Duplicates
	stored := map[string]time.Time{}
	for _, msg := range c.js.All(subject) {
		meta, err := msg.Metadata()
		testkit.Must(c, err)
		id := msg.Headers().Get(jetstream.MsgIDHeader)
		earlier, isRepeat := stored[id]
		if isRepeat && meta.Timestamp.Sub(earlier) < window {
			c.Fatalf("%s is stored at %s, and again at %s", id, earlier, meta.Timestamp)
		}
		if isRepeat {
			c.Logf("%s came again after %s", id, meta.Timestamp.Sub(earlier))
			continue
		}
		stored[id] = meta.Timestamp
		messages = append(messages, msg)
	}
	return messages
}

func (c *chaos) wantEachRowOnce() {
	c.awaitCluster()
	seen, failed, answered := map[int]bool{}, []string{}, map[string]int{}
	for _, msg := range c.firstCopies(chaosOut) {
		result := testkit.Table{Cells: c.cells(msg.Data())}
		answered[msg.Headers().Get("Volley-Model-Role")] += len(result.Cells["id"])
		for row, text := range result.Cells["id"] {
			id, _ := strconv.Atoi(text)
			y, reason := result.Cells["y"][row], result.Cells["_error"][row]
			if right := id > 0 && y == strconv.Itoa(2*id) && reason == testkit.Null || id < 0 && y == testkit.Null && reason != testkit.Null; !right || seen[id] {
				c.Fatalf("row %d (seen before: %v) has y %s and error %s", id, seen[id], y, reason)
			}
			size, shadow := result.Cells["size"][row], result.Cells["shadow_y"][row]
			if size != strconv.Itoa(shopOf(id)+2) || shadow != testkit.Null && shadow != y {
				c.Fatalf("row %d has size %s, and the shadow's %s", id, size, shadow)
			}
			if shadow != testkit.Null {
				answered["shadow"]++
			}
			if seen[id] = true; id < 0 {
				failed = append(failed, text)
			}
		}
	}
	letters := []string{}
	for _, msg := range c.firstCopies(chaosDead) {
		letters = append(letters, c.cells(msg.Data())["id"]...)
	}
	c.Log("rows by model:", answered)
	testkit.Equal(c, "each has answered", min(answered["main"], answered["shadow"], answered["canary"]) > 0, true)
	testkit.Equal(c, "rows and failed rows", []int{len(seen), len(failed)}, []int{c.rows, c.poison})
	testkit.Equal(c, "dead letters", slices.Sorted(slices.Values(letters)), slices.Sorted(slices.Values(failed)))
}

//go:build real

package real

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

const oddColumn = `é "a"; DROP TABLE t; --%s\`

var oddKeys = []string{"A", "=41", "a.b *>", "a", "", "'); --", "é\t\\N\r\n", "../x", "NULL"}

// keyed is a message whose rows have these keys, also in the odd column, and x from first on.
func keyed(t *testing.T, first int, keys ...string) []byte {
	texts, _ := json.Marshal(keys)
	xs := make([]int, len(keys))
	for i := range xs {
		xs[i] = first + i
	}
	numbers, _ := json.Marshal(xs)
	return testkit.Stream(t, testkit.Col("key", arrow.BinaryTypes.String, string(texts)),
		testkit.Col(oddColumn, arrow.BinaryTypes.String, string(texts)), testkit.Col("x", arrow.PrimitiveTypes.Int64, string(numbers)))
}

// stored has the values of y for each key, in ascending order.
func (d destination) stored(t *testing.T) map[string][]int {
	ys := map[string][]int{}
	for line := range strings.Lines(d.lines()) {
		var row map[string]any
		testkit.Must(t, json.Unmarshal([]byte(line), &row))
		testkit.Equal(t, "the odd column", row[oddColumn], row["key"])
		key := row["key"].(string)
		ys[key] = append(ys[key], int(row["y"].(float64)))
		slices.Sort(ys[key])
	}
	return ys
}

func TestEverySinkConforms(t *testing.T) {
	t.Parallel()
	for name, open := range destinations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conform(t, open)
		})
	}
}

func conform(t *testing.T, open func(*testing.T, natstest.Client) destination) {
	const users = `no_auth_user: all
		authorization { users: [{user: all, password: p}, {user: mute, password: p, permissions: {publish: {deny: "$JS.ACK.>"}}}] }`
	server := rig.StartNATS(t, "", "-c", testkit.WriteFile(t, "nats.conf", users))
	js, model := natstest.Connect(t, server.URL), rig.StartFaultyModel(t)
	d := open(t, js)
	start := func(url string) *rig.Process {
		command := rig.Worker(append([]string{"run", "--model", model.Ref, "--nats", url, "--ack-wait", "3s"}, d.flags...)...)
		if command.Env = append(command.Env, d.env...); d.stdout != nil {
			command.Stdout = d.stdout
		}
		worker := rig.Start(t, command)
		worker.Await(t, `"scoring"`)
		return worker
	}

	// This worker's acks are refused, so it dies between a write and its ack.
	mute := start(strings.Replace(server.URL, "//", "//mute:p@", 1))
	js.Send("volley.m.in", keyed(t, 1, oddKeys...))
	mute.Until(t, "the rows are stored", func() bool { return len(d.stored(t)) == len(oddKeys) })
	mute.Kill()
	want := map[string][]int{}
	for i, key := range oddKeys {
		want[key] = []int{2 * (1 + i)}
	}

	// A newer row for "A" overtakes the redelivery of the old one.
	worker := start(server.URL)
	js.Send("volley.m.in", keyed(t, 100, "A"))
	js.AwaitAcks("m")
	if want["A"] = append(want["A"], 200); d.repeats == newestWins {
		want["A"] = []int{200}
	}

	d.down()
	// This is more than a pipe takes.
	late := slices.Repeat([]string{"late"}, 1000)
	js.Send("volley.m.in", keyed(t, 1000, late...))
	if d.stdout == nil {
		worker.Await(t, "holding them and retrying")
	}
	worker.Until(t, "the message is held", func() bool { return js.Info("volley.m.in", "m").NumAckPending == 1 })
	d.up()
	js.AwaitAcks("m")
	worker.Terminate(t)
	for i := range late {
		if d.repeats != newestWins || i == len(late)-1 {
			want["late"] = append(want["late"], 2*(1000+i))
		}
	}

	got := d.stored(t)
	if d.repeats == storedAgain {
		testkit.Equal(t, "the redelivered row is there twice", len(got["a"]) > 1, true)
		for key := range got {
			got[key] = slices.Compact(got[key])
		}
	}
	testkit.Equal(t, "rows", got, want)
	testkit.Equal(t, "dead letters", js.Count("volley.m.dead"), 0)
}

func TestAFileSinkWithALongRollAgeDoesNotStallTheStream(t *testing.T) {
	t.Parallel()
	const messages = 5000
	js, folder := natstest.Start(t), t.TempDir()
	_, err := js.Covering("volley.m.in").CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "m", MaxAckPending: 1000, AckWait: time.Hour})
	testkit.Must(t, err)
	model := rig.StartFaultyModel(t)
	js.Send("volley.m.in", slices.Repeat([][]byte{keyed(t, 1, "a")}, messages)...)
	worker := rig.StartRun(t, "--model", model.Ref, "--nats", js.URL, "--sink", "parquet:"+folder+"?roll_age=1h", "--sink", "kv:scores?key=key")
	worker.Until(t, "all rows are scored", func() bool { return model.Rows.Load() == messages })
	worker.Terminate(t)
	js.AwaitAcks("m")
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	t.Log(len(files), "files")
	testkit.Equal(t, "rows", strings.Count(readParquet(t, folder), "\n"), messages)
}

//go:build real

package real

import (
	"encoding/json"
	"fmt"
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

func TestARowThatPostgresRefusesBlocksNoOther(t *testing.T) {
	t.Parallel()
	js, model, server := natstest.Start(t), rig.StartFaultyModel(t), rig.StartPostgres(t)
	server.Query(t, "CREATE TABLE scores (id int PRIMARY KEY, y smallint CHECK (y <> 6))")
	server.Query(t, "CREATE TABLE loose (id int, y int)")
	args := func(table string) []string {
		return []string{"--model", model.Ref, "--nats", js.URL, "--sink", strings.Replace(server.URL, "volley@", "volley:hunter2@", 1) + "&key=id&table=" + table}
	}
	log := rig.Run(t, rig.Worker(append([]string{"run"}, args("loose")...)...)).Want(t, 1, `needs a unique index on ("id")`).Stderr
	worker := rig.StartRun(t, args("scores")...)
	js.Send("volley.m.in", rig.Numbers(t, 1, 3, 40000, -1, 5))
	js.AwaitAcks("m")
	testkit.Equal(t, "rows", server.Query(t, "SELECT id || '=' || y FROM scores ORDER BY id"), []string{"1=2", "5=10"})
	testkit.WantText(t, rig.Succeed(t, "dead-letters", "list", "--nats", js.URL), "violates check constraint", `{"id":3,"x":3}`, `{"id":40000,`, `{"id":-1,`)
	testkit.Equal(t, "the password is logged", strings.Contains(log+worker.Log.String(), "hunter"), false)
}

func TestPostgresGetsEachTypeAsItsOwn(t *testing.T) {
	t.Parallel()
	js, model, server := natstest.Start(t), rig.StartFaultyModel(t), rig.StartPostgres(t)
	rig.StartRun(t, "--model", model.Ref, "--nats", js.URL, "--sink", server.URL+"&table=scores")
	columns := []testkit.Column{testkit.Col("x", arrow.PrimitiveTypes.Int64, "[1]")}
	var checks []string
	for i, c := range []struct {
		arrow.DataType
		value, sql string
	}{
		{arrow.PrimitiveTypes.Uint64, `"18446744073709551615"`, "18446744073709551615"},
		{arrow.PrimitiveTypes.Float32, `"-Inf"`, "'-Infinity'::real"},
		{arrow.FixedWidthTypes.Boolean, "false", "false"},
		{arrow.BinaryTypes.Binary, `"AP8="`, `'\x00ff'::bytea`},
		{&arrow.Decimal128Type{Precision: 5, Scale: 2}, `"-1.25"`, "-1.25"},
		{arrow.FixedWidthTypes.Date32, `"2026-01-31"`, "date '2026-01-31'"},
		{arrow.FixedWidthTypes.Timestamp_ms, `"2026-01-31T08:00:00.5Z"`, "timestamptz '2026-01-31 09:00:00.5+01'"},
		{arrow.FixedWidthTypes.Duration_s, "-90", "interval '-90 seconds'"},
		{arrow.ListOf(arrow.BinaryTypes.String), `["a\"\\,", null, "NULL"]`, `ARRAY['a"\,', NULL, 'NULL']`},
		{arrow.StructOf(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Float64}), `{"a": 1.5}`, `'{"a": 1.5}'::jsonb`},
	} {
		columns, checks = append(columns, testkit.Col(fmt.Sprint("c", i), c.DataType, "["+c.value+"]")), append(checks, fmt.Sprintf("c%d = %s", i, c.sql))
	}
	js.Send("volley.m.in", testkit.Stream(t, columns...))
	js.AwaitAcks("m")
	testkit.Equal(t, "equal", server.Query(t, "SELECT unnest(ARRAY["+strings.Join(checks, ",")+"])::text FROM scores"), slices.Repeat([]string{"true"}, len(checks)))
}

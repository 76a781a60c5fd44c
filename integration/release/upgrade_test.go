//go:build real

package release

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestAnOldAndANewWorkerShareAConsumer(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	flags := []string{"--model", model.Ref, "--nats", js.URL, "--ack-wait", "1s"}
	sent := 0
	send := func(messages int) {
		for range messages {
			sent++
			js.Send("volley.m.in", rig.Numbers(t, sent))
		}
	}
	old := theRelease(t).startRun(t, flags...)
	fresh := today().startRun(t, flags...)
	fresh.Until(t, "each binary sees that both workers have scored", func() bool {
		send(20)
		return busyWorkers(t, theRelease(t), js) == 2 && busyWorkers(t, today(), js) == 2
	})
	model.Set(rig.Slow)
	send(100)
	old.Kill()
	model.Set(rig.Healthy)
	js.AwaitAcks("m")

	seen := map[string]bool{}
	for _, msg := range js.All("volley.m.out") {
		result := testkit.ReadStream(t, msg.Data())
		id, _ := strconv.Atoi(result.Cells["id"][0])
		testkit.Equal(t, "score", result.Cells["y"][0], strconv.Itoa(2*id))
		seen[result.Cells["id"][0]] = true
	}
	testkit.Equal(t, "inputs with a result, and results", []int{len(seen), js.Count("volley.m.out")}, []int{sent, sent})
}

func busyWorkers(t *testing.T, worker binary, js natstest.Client) (count int) {
	var status struct{ Workers []struct{ Scored int } }
	testkit.Must(t, json.Unmarshal([]byte(worker.succeed(t, "status", "--json", "--nats", js.URL)), &status))
	for _, w := range status.Workers {
		count += min(1, w.Scored)
	}
	return count
}

// The old worker's acks are refused, so the new one gets the same messages.
func TestWhatTheOldWorkerStoredIsNotStoredAgain(t *testing.T) {
	t.Parallel()
	const users = `no_auth_user: all
		authorization { users: [
			{user: all, password: p}, {user: mute, password: p, permissions: {publish: {deny: "$JS.ACK.>"}}}] }`
	server := rig.StartNATS(t, "", "-c", testkit.WriteFile(t, "nats.conf", users))
	js, model := natstest.Connect(t, server.URL), rig.StartFaultyModel(t)
	flags := []string{"--model", model.Ref, "--ack-wait", "1s", "--nats"}
	counts := func() [2]int { return [2]int{js.Count("volley.m.out"), js.Count("volley.m.dead")} }

	old := theRelease(t).startRun(t, append(flags, strings.Replace(server.URL, "//", "//mute:p@", 1))...)
	js.Send("volley.m.in", rig.Numbers(t, 1, 2), []byte(`[{"x":3},{"x":null},{"x":5},{"x":null}]`), []byte("not Arrow"))
	old.Until(t, "all is stored", func() bool { return counts() == [2]int{2, 2} })
	old.Kill()
	today().startRun(t, append(flags, server.URL)...)
	js.AwaitAcks("m")
	testkit.Equal(t, "results and dead letters", counts(), [2]int{2, 2})
}

func TestTheReleasesPostgresTableIsTakenUp(t *testing.T) {
	t.Parallel()
	js, server := natstest.Start(t), rig.StartPostgres(t)
	send := func(name, file string) {
		theRelease(t).succeed(t, "send", file, "--subject", "volley."+name+".in", "--nats", js.URL)
	}
	store := func(worker binary, name string) {
		process := worker.startRun(t, "--model", penguinModel, "--name", name, "--nats", js.URL,
			"--sink", server.URL+"&table=scores&key=id")
		js.AwaitAcks(name)
		process.Terminate(t)
	}
	send("late", somePenguins(t, 1, 5, "Torgersen", "Biscoe"))
	send("penguins", somePenguins(t, 1, 10))
	send("penguins", somePenguins(t, 11, 20, "Torgersen", "Biscoe"))
	store(theRelease(t), "penguins")

	// Newer rows replace the release's, and older ones do not.
	send("penguins", somePenguins(t, 11, 40))
	store(today(), "penguins")
	store(today(), "late")
	wantPenguins(t, strings.Join(server.Query(t, "SELECT row_to_json(s)::text FROM scores s"), "\n"), 40)
}

// The release spelt a key by its column's type, so that 5 and 5.0 were two.
func TestKeysThatTheReleaseStoredAsFloatsAreFound(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	flags := []string{"--model", model.Ref, "--nats", js.URL}
	theRelease(t).succeed(t, append([]string{
		"score", testkit.WriteFile(t, "birds.jsonl", `{"bird": 5.0, "x": 3}`+"\n"+`{"bird": 6.5, "x": 4}`),
		"--keep", "bird,x", "--sink", "kv:birds?key=bird",
	}, flags...)...)
	bucket, err := js.KeyValue(t.Context(), "birds")
	testkit.Must(t, err)
	keys, err := bucket.Keys(t.Context())
	testkit.Must(t, err)
	t.Log("the release's keys:", keys)

	events := testkit.WriteFile(t, "events.jsonl", `{"bird": 5}`+"\n"+`{"bird": 5.0}`+"\n"+`{"bird": 6.5}`)
	scores := today().succeed(t, append([]string{"score", events, "--lookup", "kv:birds?key=bird"}, flags...)...)
	testkit.Equal(t, "scores", scores, "bird,y,_error\n5.0,6,\n5.0,6,\n6.5,8,\n")
}

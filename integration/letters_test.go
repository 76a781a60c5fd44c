package integration

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestDeadLettersAreListedAndReplayed(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	rig.StartRun(t, "--model", model.Ref, "--nats", js.URL)
	js.Send("volley.m.in", rig.Numbers(t, 1, -2, 3), []byte("\x1b[2Jnot Arrow"))
	js.AwaitAcks("m")
	letters := func(args ...string) string {
		return rig.Succeed(t, slices.Concat([]string{"dead-letters"}, args, []string{"--nats", js.URL})...)
	}
	testkit.WantText(t, letters("list"), "1 rows from VOLLEY_M_IN:1", "x is negative", `{"id":-2,"x":-2}`, "13 unreadable bytes from VOLLEY_M_IN:2")
	testkit.Equal(t, "lines by source", strings.Count(letters("list", "--json", "--source", "VOLLEY_M_IN:2"), "\n"), 1)

	model.Lenient.Store(true)
	letters("replay", "--error", "negative")
	letters("replay", "--error", "negative", "--delete")
	js.AwaitAcks("m")
	results := js.All("volley.m.out")
	testkit.Equal(t, "results and letters", []int{len(results), js.Count("volley.m.dead")}, []int{3, 1})
	testkit.ReadStream(t, results[1].Data()).Want(t, "y", "-4")
	testkit.ReadStream(t, results[2].Data()).Want(t, "y", "-4")
}

func TestADeadLetterInPartsIsJoinedAgain(t *testing.T) {
	t.Parallel()
	const limit = 8192
	js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: limit}).ClientURL())
	rig.StartRun(t, "--model", penguinModel, "--nats", js.URL)
	unreadable, misfit := bytes.Repeat([]byte("0123"), limit/4), rig.Numbers(t, make([]int, 480)...)
	js.Send("volley.penguins.in", unreadable, misfit)
	js.AwaitAcks("penguins")
	testkit.Equal(t, "parts", js.Count("volley.penguins.dead"), 4)
	for source, want := range map[string]int{"VOLLEY_PENGUINS_IN:1": 0, "VOLLEY_PENGUINS_IN:2": 480} {
		var letter struct{ Rows int }
		testkit.Must(t, json.Unmarshal([]byte(rig.Succeed(t, "dead-letters", "list", "--json", "--source", source, "--nats", js.URL)), &letter))
		testkit.Equal(t, "rows", letter.Rows, want)
	}
	js.Covering("again")
	rig.Succeed(t, "dead-letters", "replay", "--error", "unreadable", "--to", "again", "--nats", js.URL)
	testkit.Equal(t, "the bytes", js.All("again")[0].Data(), unreadable)
}

func TestSIGTERMLeavesNoMessageHeld(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	for i := range 200 {
		js.Send("volley.m.in", rig.Numbers(t, i))
	}
	// A message that was neither finished nor handed back would wait for an hour.
	args := []string{"--model", model.Ref, "--nats", js.URL, "--ack-wait", "1h", "--max-batch-size", "4", "--drain-timeout", "100ms"}
	model.Set(rig.Slow)
	worker := rig.StartRun(t, args...)
	worker.Until(t, "a result", func() bool { return js.Count("volley.m.out") > 0 })
	worker.Terminate(t)
	model.Set(rig.Healthy)
	rig.StartRun(t, args...)
	js.AwaitAcks("m")
	testkit.Equal(t, "results", js.Count("volley.m.out"), 200)
}

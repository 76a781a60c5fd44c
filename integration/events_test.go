package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestAFileIsSentAsJSONAndItsResultsAreTailed(t *testing.T) {
	t.Parallel()
	_, url := rig.StartEmbedded(t, "--model", penguinModel)
	rig.Succeed(t, "send", penguins, "--format", "json", "--rows", "7", "--subject", "volley.penguins.in", "--nats", url)
	wantPenguinLines(t, rig.Succeed(t, "tail", "volley.penguins.out", "--rows", "344", "--nats", url))

	german := testkit.WriteFile(t, "de.csv", "zip;amount;ok;note\n01234;1.234;TRUE;NA\n55116;1,5;false;\"=1\x1b\"\n")
	rig.Succeed(t, "send", german, "--format", "json", "--subject", "other", "--nats", url)
	testkit.Equal(t, "the rows", rig.Succeed(t, "tail", "other", "--rows", "2", "--nats", url),
		`{"zip":"01234","amount":1234,"ok":true,"note":null}`+"\n"+`{"zip":55116,"amount":1.5,"ok":false,"note":"=1\u001b"}`+"\n")
}

func TestLinesOfAPipeArePublishedAsTheyArrive(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	rig.StartRun(t, "--model", model.Ref, "--nats", js.URL, "--fill", "9")
	for _, c := range []struct{ format, first, second string }{
		{"json", "{\"x\":1}\n{\"x\"", ":2}\n"},
		{"arrow", "{\"x\":1}\n", "{\"x\":2,\"new\":true}\n"},
		{"json", "id,x\n1,1\n2,", "2\n"},
		{"arrow", "note,x\na,1\n\"b\n", "c\",2\n"},
	} {
		command := rig.Worker("send", "-", "--format", c.format, "--subject", "volley.m.in", "--nats", js.URL)
		pipe, err := command.StdinPipe()
		testkit.Must(t, err)
		sender := rig.Start(t, command)
		for i, text := range []string{c.first, c.second} {
			before := js.Count("volley.m.out")
			_, err := io.WriteString(pipe, text)
			testkit.Must(t, err)
			if strings.HasSuffix(text, "\"b\n") {
				// A row is open at the pause, so those before it wait for its end.
				continue
			}
			sender.Until(t, fmt.Sprint("a result after ", i+1), func() bool { return js.Count("volley.m.out") > before })
		}
		testkit.Must(t, pipe.Close())
		testkit.Equal(t, "exit status", sender.Exit(), 0)
		testkit.WantText(t, sender.Log.String(), "sent 2 rows")
	}
	lines := rig.Succeed(t, "tail", "volley.m.out", "--rows", "8", "--nats", js.URL)
	testkit.Equal(t, "scores", []int{strings.Count(lines, `"y":2,`), strings.Count(lines, `"y":4,`)}, []int{4, 4})
}

func TestDeadLettersOfJSONAreListedAndReplayed(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	rig.StartRun(t, "--model", model.Ref, "--nats", js.URL)
	js.Send("volley.m.in", []byte("[{\"x\":1}, {\"v\": NaN,\n\"x\": -2, \"s\": \"\u009b\"}]"))
	js.AwaitAcks("m")
	const row = `{"v":"NaN","x":-2,"s":"\u009b"}`
	testkit.WantText(t, rig.Succeed(t, "dead-letters", "list", "--nats", js.URL), "1 rows from", row)
	testkit.WantText(t, rig.Succeed(t, "dead-letters", "list", "--json", "--nats", js.URL), row)
	model.Lenient.Store(true)
	rig.Succeed(t, "dead-letters", "replay", "--nats", js.URL)
	js.AwaitAcks("m")
	testkit.WantText(t, string(js.All("volley.m.out")[1].Data()), `[{"v":"NaN",`, `"y":-4`)
}

func TestStatusShowsScoresLookupsAndARenamedKey(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	rig.Succeed(t, "score", penguins, "--model", penguinModel, "--keep", "id,island,sex,bill_depth_mm,flipper_length_mm,body_mass_g",
		"--sink", "kv:birds?key=id", "--nats", js.URL)
	other := testkit.WriteFile(t, "other.json", string(testkit.ReadFile(t, penguinModel)))
	worker := rig.StartRun(t, "--model", penguinModel, "--nats", js.URL, "--lookup", "kv:birds?key=id",
		"--shadow", "http://"+rig.FreeAddress(t)+"/v2/models/m", "--canary", other, "--canary-share", "50%")
	for id := range 40 {
		js.Send("volley.penguins.in", fmt.Appendf(nil, `{"id":%d,"bill_length_mm":40}`, id))
	}
	js.AwaitAcks("penguins")
	answered := map[string]int{}
	for _, msg := range js.All("volley.penguins.out") {
		answered[msg.Headers().Get("Volley-Model-Role")+" "+msg.Headers().Get("Volley-Model")]++
		testkit.WantText(t, string(msg.Data()), `,"prediction":`, `"shadow_prediction":null`)
	}
	testkit.Equal(t, "who has answered", answered["main penguins"]+answered["canary other"], 40)
	testkit.Equal(t, "both have", len(answered), 2)

	rig.Succeed(t, "send", testkit.WriteFile(t, "more.jsonl", strings.Repeat(`{"id":1,"bill_lengthh_mm":40}`+"\n", 200)),
		"--format", "json", "--rows", "1", "--subject", "volley.penguins.in", "--nats", js.URL)
	js.AwaitAcks("penguins")
	const renamed = `is absent from the row and its stored values (did you mean`
	status := rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL)).Want(t, 1, "the shadow is away", renamed, "bill_lengthh_mm").Stdout
	testkit.WantText(t, strings.Join(strings.Fields(status), " "), " main ", " canary ", "39 rows missed", "kv:birds 239 1 ")
	testkit.WantText(t, worker.Log.String(), "sending bad input")
}

func TestAJobLooksUpAndWidensWhatItKeeps(t *testing.T) {
	t.Parallel()
	js, model := natstest.Start(t), rig.StartFaultyModel(t)
	var stored, ids strings.Builder
	for id := range 300 {
		fmt.Fprintf(&stored, `{"id":%d,"x":%[1]d}`+"\n", id)
		fmt.Fprintln(&ids, id)
	}
	job := func(args ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append(args, "--model", model.Ref, "--nats", js.URL, "--max-batch-size", "16")...))
	}
	job("score", testkit.WriteFile(t, "stored.jsonl", stored.String()), "--keep", "id,x", "--sink", "kv:users?key=id").Want(t, 0)
	bucket, err := js.KeyValue(t.Context(), "users")
	testkit.Must(t, err)
	_, err = bucket.PutString(t.Context(), "299", `{"x":1,"late":0.5}`)
	testkit.Must(t, err)
	input, output := testkit.WriteFile(t, "ids.csv", "id\n"+ids.String()), filepath.Join(t.TempDir(), "out.arrows")
	job("score", input, "--lookup", "kv:users?key=id", "--keep", "id,late", "--absent", "late=null", "-o", output).Want(t, 0, "lookup kv:users: 300 rows found, 0 not")
	result := testkit.ReadStream(t, testkit.ReadFile(t, output))
	testkit.Equal(t, "the last rows", append(result.Cells["y"][298:], result.Cells["late"][298:]...), []string{"596", "2", testkit.Null, "0.5"})

	job("score", input, "--lookup", "kv:users?key=user").Want(t, 1, `its key names column "user", which is missing`)
	job("check", input, "--lookup", "kv:users?key=id", "--features", "z").Want(t, 1, `"z"`)
}

func TestAJobComparesItsShadow(t *testing.T) {
	t.Parallel()
	// One tree: up to a split it answers 0.2, and past it 0.9.
	stump := func(split string) string {
		return testkit.WriteFile(t, "model.txt", "tree\nnum_tree_per_iteration=1\nmax_feature_idx=0\nobjective=regression\nfeature_names=a\n"+
			"feature_infos=[0:1]\n\nTree=0\nnum_leaves=2\nnum_cat=0\nsplit_feature=0\nthreshold="+split+"\ndecision_type=2\nleft_child=-1\nright_child=-2\n"+
			"leaf_value=0.2 0.9\n\nend of trees\nend of parameters\n")
	}
	input := testkit.WriteFile(t, "in.csv", "id,a\nw,1\nx,2\ny,3\nz,4\n")
	args := []string{"score", input, "--model", stump("1.5"), "--shadow", stump("2.5"), "-o", filepath.Join(t.TempDir(), "out.csv")}
	rig.Run(t, rig.Worker(args...)).Want(t, 0, "25.00%  have another class", "0.175  is the mean difference", "line 3 (id x): 0.9, and the shadow 0.2")
	var summary struct {
		Shadow struct {
			Rows       int
			OtherClass int `json:"other_class"`
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(rig.Succeed(t, append(args, "--json")...)), &summary))
	testkit.Equal(t, "the summary", fmt.Sprint(summary.Shadow), "{4 1}")
	rig.Run(t, rig.Worker("score", input, "--model", stump("1"), "--shadow", penguinModel)).Want(t, 1, `the shadow: column "island" is missing`)
}

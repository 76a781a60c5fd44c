//go:build real

package real

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestRunningSumsAreRightThroughARestartAndFailedSteps(t *testing.T) {
	t.Parallel()
	const rows, broken = 300, 41
	var input string
	var want []string
	random := testkit.Random()
	for id := range rows {
		steps := make([]int, 1+random.IntN(12))
		sums := make([]int, len(steps))
		for i := range steps {
			steps[i] = random.IntN(1000)
		}
		// The model fails once on a negative step, and always on -1.
		if id%40 == 1 {
			steps[random.IntN(len(steps))] = -1 - max(id-broken, broken-id)
		}
		total := 0
		for i, step := range steps {
			total += step
			sums[i] = total
		}
		list, _ := json.Marshal(steps)
		input += fmt.Sprintf(`{"id":%d,"x":%s}`+"\n", id, list)
		list, _ = json.Marshal(sums)
		want = append(want, string(list))
	}
	want[broken] = "null"
	file := testkit.WriteFile(t, "in.jsonl", input+`{"id":300,"x":[]}`)

	server, start := rig.OwnTriton(t, "running")
	triton := start()
	for _, ref := range []string{"grpc://" + server.GRPC + "/running", "http://" + server.HTTP + "/v2/models/running"} {
		output := filepath.Join(t.TempDir(), "out.jsonl")
		before := stepsOf(server)
		job := rig.Start(t, rig.Worker("score", file, "--model", ref, "--max-failed", "2", "-o", output))
		job.Until(t, "some steps are done", func() bool { return stepsOf(server) > before+500 })
		triton.Kill()
		job.Await(t, "the model is failing")
		triton = start()
		testkit.Equal(t, job.Log.String(), job.Exit(), 0)
		results := gjson.ParseBytes(testkit.ReadFile(t, output))
		for id, sums := range want {
			testkit.Equal(t, fmt.Sprint("row ", id), gjson.Get(results.Raw, fmt.Sprintf("..%d.sum", id)).Raw, sums)
		}
		testkit.WantText(t, results.Raw, "cannot add -1", "no steps")
	}
	rig.Run(t, rig.Worker("check", "--model", "grpc://"+server.GRPC+"/running", "--concurrency", "3")).Want(t, 1, "only safe with 2")
}

func stepsOf(server rig.ModelServer) int64 {
	_, stats := rig.Get("http://" + server.HTTP + "/v2/models/running/stats")
	return gjson.Get(stats, "model_stats.0.inference_count").Int()
}

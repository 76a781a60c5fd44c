//go:build real

package real

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// runCase runs one function of a script against a server.
func runCase(t *testing.T, file, name string, server rig.ModelServer, more ...string) {
	t.Helper()
	script(t, file, slices.Concat([]string{name}, server.Args(), more)...)
}

func TestEveryTypeArrivesAsTheDocsSay(t *testing.T) {
	t.Parallel()
	script(t, "null_table.py", append(rig.MLServer(t, "mlserver").Args(), rig.Triton(t).Args()...)...)
}

func TestMLServer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"nulls", "trained", "mistakes", "replies", "parameters"} {
		t.Run(name, func(t *testing.T) { runCase(t, "mlserver_cases.py", name, rig.MLServer(t, "mlserver")) })
	}
	// These share a model that counts its calls.
	server := rig.MLServer(t, "mlserver")
	t.Run("large", func(t *testing.T) { runCase(t, "mlserver_cases.py", "large", server) })
	for name, ref := range map[string]string{"gRPC": "grpc://" + server.GRPC + "/doubler", "REST": "http://" + server.HTTP + "/v2/models/doubler"} {
		t.Run("poison over "+name, func(t *testing.T) {
			_, url := rig.StartEmbedded(t, "--model", ref, "--features", "x", "--max-batch-size", "256")
			runCase(t, "mlserver_cases.py", "poison", server, url)
		})
	}
}

func TestNullsOnMLServer16(t *testing.T) {
	t.Parallel()
	runCase(t, "mlserver_cases.py", "nulls_before_pd_json", rig.MLServer(t, "mlserver-1.6"))
}

// KServe listens on every interface, so it and the worker get a network of their own.
func TestKServe(t *testing.T) {
	t.Parallel()
	if rig.Command("unshare", "-Urn", "true").Run() != nil {
		t.Skip("this needs a network namespace")
	}
	command := rig.Command("unshare", "-Urn", rig.Tool(t, "python/bin/python"), "py/kserve_cases.py",
		rig.Tool(t, "kserve/bin/python"), rig.Path("integration", "models", "kserve_models.py"), t.TempDir())
	command.Env = append(command.Env, "WORKER="+rig.Binary, "PYTHONDONTWRITEBYTECODE=1")
	rig.Run(t, command).Want(t, 0)
}

func TestTriton(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"batched", "settings", "unbatched", "datatypes", "lengths", "decoupled"} {
		t.Run(name, func(t *testing.T) { runCase(t, "triton_cases.py", name, rig.Triton(t)) })
	}
	t.Run("rollout", func(t *testing.T) {
		// With this timeout, a call that Triton leaves unanswered shows in the log and is repeated.
		_, url := rig.StartEmbedded(t, "--model", "grpc://"+rig.Triton(t).GRPC+"/rollout", "--timeout", "20s")
		runCase(t, "triton_cases.py", "rollout", rig.Triton(t), url)
	})
}

func TestABacklogOfSingleRowsFillsTritonsBatches(t *testing.T) {
	t.Parallel()
	const rows, limit = 6400, 32
	js := natstest.Start(t)
	js.Send("volley.batched.in", slices.Repeat([][]byte{testkit.Stream(t, testkit.Col("x", arrow.ListOf(arrow.PrimitiveTypes.Float32), "[[1,2,3]]"))}, rows)...)
	rig.StartRun(t, "--model", "grpc://"+rig.Triton(t).GRPC+"/batched", "--nats", js.URL)
	js.AwaitAcks("batched")
	calls, results := 0.0, js.All("volley.batched.out")
	for _, msg := range results {
		result := testkit.ReadStream(t, msg.Data())
		result.Want(t, "y", "6")
		size, _ := strconv.Atoi(result.Cells["rows"][0])
		if calls += 1 / float64(size); size > limit {
			t.Fatalf("the model saw a call of %d rows", size)
		}
	}
	testkit.Equal(t, "results", len(results), rows)
	if t.Logf("calls average %.1f of %d rows", rows/calls, limit); rows/calls < 0.9*limit {
		t.Fail()
	}
}

func TestCheckShowsOrRefusesEverySampleConfig(t *testing.T) {
	t.Parallel()
	for _, path := range testkit.DataFiles(t, "triton-configs/*/config.pbtxt") {
		outcome := rig.Run(t, rig.Worker("check", "--model", path))
		shown := strings.Contains(outcome.Stdout, "On the wire: input") || strings.Contains(outcome.Stdout, "declares no tensors")
		if t.Logf("%s: exit status %d\n%s%s", filepath.Base(filepath.Dir(path)), outcome.Code, outcome.Stdout, outcome.Stderr); !shown || outcome.Code != 0 {
			outcome.Want(t, 1, "is refused: ")
		}
	}
}

func TestSilentConnectionsToAModelAreReplaced(t *testing.T) {
	t.Parallel()
	server := rig.Triton(t)
	row := testkit.Stream(t, testkit.Col("x", arrow.ListOf(arrow.PrimitiveTypes.Float32), "[[1,2,3]]"))
	for target, ref := range map[string]string{server.GRPC: "grpc://%s/batched", server.HTTP: "http://%s/v2/models/batched"} {
		js, proxy := natstest.Start(t), testkit.StartProxy(t, target)
		js.Send("volley.batched.in", slices.Repeat([][]byte{row}, 500)...)
		rig.StartRun(t, "--model", fmt.Sprintf(ref, proxy.Address), "--nats", js.URL, "--timeout", "3s", "--concurrency", "4", "--max-batch-size", "1")
		js.AwaitAcks("batched")
		// A balancer of connections needs several to spread the calls.
		if count := proxy.Accepted.Load(); count < 2 {
			t.Fatalf("%s: four calls at once shared %d connection", ref, count)
		}
		proxy.Silence()
		js.Send("volley.batched.in", slices.Repeat([][]byte{row}, 10)...)
		js.AwaitAcks("batched")
		testkit.Equal(t, "results and dead letters", []int{js.Count("volley.batched.out"), js.Count("volley.batched.dead")}, []int{510, 0})
	}
}

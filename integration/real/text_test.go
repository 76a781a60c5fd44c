//go:build real

package real

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func withRuntime(t *testing.T, args ...string) *exec.Cmd {
	return rig.Worker(append(args, "--onnx-library", rig.Tool(t, "python"))...)
}

func TestTextsAreEmbeddedIntoPgvectorInProcessAndThroughLlama(t *testing.T) {
	t.Parallel()
	texts := filepath.Join(t.TempDir(), "texts.parquet")
	script(t, "texts.py", "write", texts)
	database := rig.StartPgvector(t)
	embed := func(table, model string, failed []string, summary ...string) {
		sink := database.URL + "&key=id&vector=embedding&table=" + table
		rig.Run(t, withRuntime(t, "score", texts, "--model", model, "--sink", sink, "--max-failed", "2")).Want(t, 0, summary...)
		query := func(sql string) []string { return database.Query(t, fmt.Sprintf(sql, table)) }
		testkit.Equal(t, "the type", query("SELECT format_type(atttypid, atttypmod) FROM pg_attribute "+
			"WHERE attrelid = '%s'::regclass AND attname = 'embedding'"), []string{"vector(384)"})
		testkit.Equal(t, "failed", query("SELECT id::text FROM %s t WHERE embedding IS NULL ORDER BY t.id"), failed)
		stored := query("SELECT json_object_agg(id, embedding::text)::text FROM %s WHERE embedding IS NOT NULL")
		script(t, "texts.py", "compare", rig.Tool(t, "minilm"), texts, testkit.WriteFile(t, "stored.json", stored[0]))
	}
	embed("here", rig.Tool(t, "minilm"), []string{"130"}, "199 scored", "1 texts were cut", "has read")
	server := rig.StartEmbeddings(t)
	embed("served", server.Ref, []string{"77", "130"}, "198 scored", "too large to process", "has read")

	page := rig.NewPage(t, rig.Tool(t, "python/bin"))
	page.Addresses = []string{"127.0.0.1:8080", server.Address}
	page.Env = append(page.Env, "HF_HUB_CACHE="+rig.Tool(t, "hub"), "HF_HUB_OFFLINE=1",
		"PGHOST=127.0.0.1", "PGPORT="+rig.Port(database.Address), "PGUSER=volley", "PGDATABASE=postgres")
	testkit.Equal(t, "the manual's jobs", strings.Count(page.Run("docs/text.md"), "6 scored, 0 failed"), 3)
}

func TestVectorsNeedTheExtension(t *testing.T) {
	t.Parallel()
	sink := rig.StartPostgres(t).URL + "&table=t&vector=predict"
	rig.Run(t, rig.Worker("score", penguins, "--model", penguinModel, "--sink", sink)).Want(t, 1, "vector= needs pgvector")
}

func TestPoolingLimitsAndClassifiersEqualPythons(t *testing.T) {
	t.Parallel()
	script(t, "texts.py", "cases", rig.Tool(t, "minilm"), t.TempDir())
}

func TestAChatJobOutlivesItsServerAndItself(t *testing.T) {
	t.Parallel()
	const rows, tooLong = 16, 12
	input := "id,review\n"
	for id := range rows {
		review := fmt.Sprintf("Order {id} number %d was fine.", id)
		if id == tooLong {
			review = strings.Repeat("Far too long. ", 300)
		}
		input += fmt.Sprintf("%d,%s\n", id, review)
	}
	server := rig.StartChat(t)
	output := filepath.Join(t.TempDir(), "out.arrows")
	args := []string{
		"score", testkit.WriteFile(t, "in.csv", input), "--model", server.Ref, "--prompt", "Rate this as JSON: {review}",
		"--schema", rig.Path("examples", "review.schema.json"), "--param", "temperature=0", "--param", "max_tokens=200",
		"--max-failed", "1", "--json", "-o", output,
	}
	saved := func() int64 {
		state, _ := os.ReadFile(filepath.Join(filepath.Dir(output), ".out.arrows.volley", "state.json"))
		return gjson.GetBytes(state, "Summary.rows").Int()
	}
	job := rig.Start(t, rig.Worker(args...))
	job.Until(t, "some rows are saved", func() bool { return saved() >= 2 })
	server.Kill()
	job.Await(t, "the model is failing")
	before := saved()
	server.Restart(t)
	job.Until(t, "more rows are saved", func() bool { return saved() >= before+2 })
	job.Kill()

	resumed := saved()
	summary := gjson.Parse(rig.Succeed(t, args...))
	t.Log(summary.Raw)
	testkit.Equal(t, "resumed, scored, failed", summary.Get("[resumed,scored,failed]").Raw,
		fmt.Sprintf("[%d,%d,1]", resumed, rows-1))
	testkit.Equal(t, "tokens are counted", summary.Get("usage.output_tokens").Int() > 10*rows, true)
	testkit.WantText(t, summary.Get("errors.0").Raw, "exceeds the available context size", fmt.Sprint("line ", tooLong+2))
	rig.Python(t, "-c", fmt.Sprintf(`
import json, jsonschema, pyarrow as pa
table = pa.ipc.open_stream(%q).read_all()
assert [str(t) for t in table.schema.types] == ["string", "string", "int64", "bool", "string"], table.schema
assert table["id"].to_pylist() == [str(i) for i in range(%d)]
for row in table.drop_columns("id").to_pylist():
    row.pop("_error") or jsonschema.validate(row, json.load(open(%q)))
`, output, rows, rig.Path("examples", "review.schema.json")))

	page := rig.NewPage(t)
	page.Addresses = []string{"127.0.0.1:8080", server.Address}
	testkit.WantText(t, page.Run("docs/chat.md"), "id,text,finish_reason,_error", "id,sentiment,stars,about_delivery,_error")
}

func TestMLflowAndBentoMLGiveTheirModelsOwnScores(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	script(t, "endpoints.py", "write", folder)
	start := func(environment, health string, command func(port string) []string) (address string) {
		address = rig.FreeAddress(t)
		args := command(rig.Port(address))
		server := rig.Command(rig.Tool(t, environment+"/bin/"+args[0]), args[1:]...)
		server.Dir = folder
		server.Env = append(server.Env, "BENTOML_HOME="+folder,
			"PATH="+rig.Tool(t, environment+"/bin")+":"+os.Getenv("PATH"))
		process := rig.Start(t, server)
		// BentoML's workers outlive a kill.
		t.Cleanup(func() {
			_ = syscall.Kill(-process.Process.Pid, syscall.SIGTERM)
			testkit.Eventually(t, "the server's exit", process.Ended)
		})
		process.Until(t, args[0]+" is ready", func() bool {
			status, _ := rig.Get("http://" + address + health)
			return status == http.StatusOK
		})
		return address
	}
	mlflow := start("python", "/ping", func(port string) []string {
		return []string{"mlflow", "models", "serve", "-m", "model", "--env-manager", "local", "-h", "127.0.0.1", "-p", port}
	})
	service := testkit.ReadFile(t, rig.Path("integration", "models", "bentoml_service.py"))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "service.py"), service, 0o600))
	bentoml := start("bentoml", "/readyz", func(port string) []string {
		return []string{"bentoml", "serve", "service:Texts", "--host", "127.0.0.1", "--port", port, "--do-not-track"}
	})
	script(t, "endpoints.py", "check", folder, mlflow, bentoml)

	page := rig.NewPage(t)
	page.Addresses = []string{"127.0.0.1:5000", mlflow}
	testkit.WantText(t, page.Run("docs/endpoints.md"), "344 scored")
}

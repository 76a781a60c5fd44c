//go:build real

package real

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestTheManualsPagesOnJSONAndShadowsWork(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"docs/json.md", "docs/rollout.md"} {
		output := rig.RunPage(t, page, rig.Tool(t, "python/bin"), rig.Tool(t, "bin"))
		rig.WantOutputOf(t, page, output)
	}
}

func TestTheManualsChainEqualsPandasAndTheLibraries(t *testing.T) {
	t.Parallel()
	broker, db := rig.StartNATS(t, ""), rig.StartPostgres(t)
	page := rig.NewPage(t, rig.Tool(t, "python/bin"))
	page.Env = append(page.Env, "VOLLEY_NATS="+broker.URL, "PGHOST=127.0.0.1", "PGPORT="+rig.Port(db.Address), "PGUSER=volley",
		"PGDATABASE=postgres", "VOLLEY_SHADOW_WAIT=1m")
	testkit.WantText(t, page.Run("docs/lookups.md"), "kv:birds", " shadow ")

	events := filepath.Join(page.Folder, "more.jsonl")
	script(t, "chain.py", "write", events)
	rig.Succeed(t, "send", events, "--format", "json", "--rows", "3", "--subject", "volley.penguins.in", "--nats", broker.URL)
	natstest.Connect(t, broker.URL).AwaitAcks("penguins")
	stored := testkit.WriteFile(t, "stored.json", db.Query(t, "SELECT json_agg(sightings)::text FROM sightings")[0])
	script(t, "chain.py", "check", events, stored, filepath.Join(page.Folder, "new.joblib"))
}

func TestJSONAndArrowFillTheSinksAlike(t *testing.T) {
	t.Parallel()
	js, db := natstest.Start(t), rig.StartPostgres(t)
	table := filepath.Join(t.TempDir(), "penguins.parquet")
	rig.Python(t, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1]).to_parquet(sys.argv[2])", penguins, table)
	stored := map[string][]string{}
	for _, format := range []string{"arrow", "json"} {
		folder := t.TempDir()
		rig.Succeed(t, "send", table, "--format", format, "--rows", "5", "--subject", "volley."+format+".in", "--nats", js.URL)
		rig.Succeed(t, "run", "--model", penguinModel, "--name", format, "--nats", js.URL, "--until-idle", "--max-failed", "11", "--nulls", "sex=reject",
			"--sink", db.URL+"&key=id&table="+format, "--sink", "parquet:"+folder, "--sink", "kv:"+format+"?key=id")
		const columns = "id, species, year, prediction, _error"
		stored[format] = db.Query(t, fmt.Sprintf(`SELECT (%s)::text FROM "%s" ORDER BY id`, columns, format))
		stored[format] = append(stored[format], rig.Python(t, "-c",
			"import sys, duckdb; r = duckdb.sql(sys.argv[1]); print(r.types, r.fetchall())",
			fmt.Sprintf("SELECT %s FROM '%s/*.parquet' ORDER BY id", columns, folder)))
		bucket, err := js.KeyValue(t.Context(), format)
		testkit.Must(t, err)
		entry, err := bucket.Get(t.Context(), "344")
		testkit.Must(t, err)
		value, _, _ := strings.Cut(string(entry.Value()), "_source")
		stored[format] = append(stored[format], value)
	}
	testkit.Equal(t, "rows", len(stored["arrow"]), 346)
	testkit.Equal(t, "what is stored", stored["json"], stored["arrow"])
}

func TestRowsAreLookedUpInPostgres(t *testing.T) {
	t.Parallel()
	js, model, db := natstest.Start(t), rig.StartFaultyModel(t), rig.StartPostgres(t)
	for _, statement := range []string{
		`CREATE TABLE "Odd ""users" (code varchar(3), n int, x numeric, tags text[], seen timestamptz DEFAULT now())`,
		`INSERT INTO "Odd ""users" VALUES ('abc', 1, 10, '{a}'), ('a''.', 1, 20, NULL), ('two', 1, 1, NULL), ('two', 1, 2, NULL)`,
		`INSERT INTO "Odd ""users" VALUES ('old', 1, 30, NULL, now() - interval '2 hours')`,
	} {
		db.Query(t, statement)
	}
	proxy, listen := testkit.StartProxy(t, db.Address), rig.FreeAddress(t)
	lookup := "postgres://volley:hunter2@" + proxy.Address + `/postgres?sslmode=disable&table=Odd+"users&key=user,N&max_age=1h&time=seen`
	args := []string{"--model", model.Ref, "--nats", js.URL, "--keep", "tags", "--listen", listen, "--lookup"}
	rig.Run(t, rig.Worker(append(append([]string{"run"}, args...), lookup)...)).Want(t, 1, `the table has no column "user"`, "table_key=")
	worker := rig.StartRun(t, append(args, lookup+"&table_key=code,n")...)

	cases := [][2]string{
		{`{"user":"abc","N":1}`, `{"tags":["a"],"y":20,`},
		{`{"user":"a'.","N":"1"}`, `"y":40`},
		{`{"user":"abcd","N":1}`, `is not there`},
		{`{"user":"'; DROP TABLE x; --\u0000","N":1}`, `is not there`},
		{`{"user":"abc","N":"one"}`, `invalid input syntax for type integer`},
		{`{"user":"two","N":1}`, `several rows`},
		{`{"user":"old","N":1}`, `older than 1h`},
	}
	var rows []string
	for _, c := range cases {
		rows = append(rows, c[0])
	}
	silence := func() {
		proxy.Silence()
		worker.Await(t, "no answer within 3s")
	}
	for _, fault := range []struct{ begin, end func() }{{func() {}, nil}, {silence, nil}, {db.Crash, func() { db.Restart(t) }}} {
		fault.begin()
		js.Send("volley.m.in", []byte(strings.Join(rows, "\n")))
		if fault.end != nil {
			worker.Until(t, "it is not ready", func() bool {
				status, body := rig.Get("http://" + listen + "/readyz")
				return status == http.StatusServiceUnavailable && strings.Contains(body, `lookup postgres:Odd "users is away`)
			})
			rig.Run(t, rig.Worker("status", "--check", "--nats", js.URL)).Want(t, 1, "lookup postgres:Odd")
			fault.end()
		}
		js.AwaitAcks("m")
		results := js.All("volley.m.out")
		lines := strings.Split(string(results[len(results)-1].Data()), "\n")
		for i, c := range cases {
			testkit.WantText(t, lines[i], c[1])
		}
	}
	testkit.Equal(t, "the password is logged", strings.Contains(worker.Log.String(), "hunter"), false)

	input := testkit.WriteFile(t, "in.csv", "code,n\nabc,1\n")
	job := []string{"score", input, "--model", model.Ref, "--lookup", db.URL + `&table=Odd+"users&key=code,n`}
	testkit.Equal(t, "a job", rig.Succeed(t, job...), "code,n,y,_error\nabc,1,20,\n")
	rig.Run(t, rig.Worker(append(job, "--features", "tag")...)).Want(t, 1, `have "tag" (did you mean "tags"?)`)
}

//go:build real

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestPSIEqualsNumpys(t *testing.T) {
	t.Parallel()
	script(t, "drift.py", t.TempDir())
}

func TestThePageOnNightlyJobs(t *testing.T) {
	t.Parallel()
	db, page := rig.StartPostgres(t), rig.NewPage(t)
	page.Env = append(page.Env, "PGHOST=127.0.0.1", "PGPORT="+rig.Port(db.Address), "PGUSER=volley", "PGDATABASE=postgres")
	rig.WantOutputOf(t, "docs/nightly.md", page.Run("docs/nightly.md"))
	testkit.Equal(t, "rows", db.Query(t, "SELECT count(adelie)::text FROM scores"), []string{"333"})
}

func TestAQueryKeepsItsTypes(t *testing.T) {
	t.Parallel()
	db := rig.StartPgvector(t)
	for _, sql := range []string{"CREATE EXTENSION vector", "CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN cents AS numeric(12, 2)"} {
		db.Query(t, sql)
	}
	read := func(sql string, flags ...string) rig.Outcome {
		return rig.Run(t, rig.Worker(append([]string{"score", db.URL, "--query", sql, "--model", "none"}, flags...)...))
	}
	var columns, wants []string
	for i, c := range [][2]string{
		{"true", "true"}, {"-7::int2", "-7"}, {"2147483647", "2147483647"}, {"9007199254740993", "9007199254740993"},
		{"0.1::float4", "0.1"}, {"'-infinity'::float8", `"-Inf"`}, {"'12345.6'::cents", "12345.60"}, {"0::numeric(3, 3)", "0.000"},
		{"(-0.00001)::numeric(38, 10)", "-0.0000100000"}, {"1e37::numeric(38)", "1" + strings.Repeat("0", 37)},
		{"'NaN'::numeric(5, 1)", "null"}, {"1 / 3.0", "0.3333333333333333"}, {"-1e20", "-1e+20"}, {"1234::numeric(4, -2)", "1200.0"},
		{"'a,\"ü'::varchar(9)", `"a,\"ü"`}, {"''", `""`}, {"'NA'", `"NA"`}, {"'glad'::mood", `"glad"`}, {"'10.0.0.0/8'::cidr", `"10.0.0.0/8"`},
		{"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`}, {`'\x00ff'::bytea`, `"AP8="`},
		{"date '1969-12-31'", `"1969-12-31"`}, {"time '23:59:59.5'", `"23:59:59.5"`}, {"interval '1 day -1 second'", `"PT86399.000000S"`},
		{"timestamp '1999-12-31 23:00:00.000001'", `"1999-12-31T23:00:00.000001"`},
		{"timestamptz '2026-06-01 12:00+02'", `"2026-06-01T10:00:00Z"`},
		{"E'{\"a\":\\n [1, null]}'::json", `{"a":[1,null]}`}, {`'"x"'::jsonb`, `"x"`},
		{"ARRAY[1, NULL]", "[1,null]"}, {"'{}'::float8[]", "[]"}, {"ARRAY['a,b', '']", `["a,b",""]`}, {"ARRAY[1.5]", "[1.5]"},
		{"ARRAY['glad'::mood]", `["glad"]`}, {"ARRAY[date '2026-01-31']", `["2026-01-31"]`},
		{"'[1,-0.5]'::vector", "[1.0,-0.5]"}, {"'[2]'::halfvec", "[2.0]"},
	} {
		columns = append(columns, fmt.Sprint(c[0], " AS c", i))
		wants = append(wants, fmt.Sprintf(`"c%d":%s`, i, c[1]))
	}
	// The join gives a second row, of nulls.
	sql := "SELECT v.* FROM generate_series(1, 2) n LEFT JOIN (SELECT " + strings.Join(columns, ", ") + ") v ON n = 1 ORDER BY n;"
	lines := strings.Split(read(sql, "--format", "jsonl").Want(t, 0).Stdout, "\n")
	testkit.Equal(t, "values", lines[0], "{"+strings.Join(wants, ",")+`,"_error":null}`)
	testkit.Equal(t, "nulls", strings.Count(lines[1], ":null"), len(wants)+1)
	read(sql, "-o", filepath.Join(t.TempDir(), "all.parquet")).Want(t, 0)

	db.Query(t, `CREATE TABLE drawn AS SELECT id, ((random() - 0.5) * 10 ^ (random() * 25))::numeric(38, 9) AS money,
		jsonb_build_object('id', id) AS document, now() - random() * interval '9000 days' AS moment FROM generate_series(1, 5000) id`)
	read("TABLE drawn", "--sink", db.URL+"&table=copied").Want(t, 0)
	testkit.Equal(t, "rows that differ", len(db.Query(t, "SELECT id::text FROM (TABLE drawn EXCEPT SELECT id, money, document, moment FROM copied) d")), 0)

	for sql, want := range map[string]string{
		"SELECT 9007199254740993::numeric AS id": `row 1, column "id": a float would round 9007199254740993`,
		"SELECT 'infinity'::date":                "nullif(",
		"SELECT '-infinity'::timestamptz":        "nullif(",
		"SELECT interval '1 month'":              "extract(epoch",
		"SELECT ARRAY[[1], [2]]":                 "to_jsonb(",
		"SELECT id,\nmony FROM drawn":            "on line 2\nworker: Perhaps you meant",
		"DELETE FROM drawn RETURNING id":         "read-only",
		"COMMIT; DELETE FROM drawn":              "multiple commands",
		"DROP TABLE drawn":                       "no columns",
	} {
		read(sql).Want(t, 1, want)
	}
	testkit.Equal(t, "no rows", read("SELECT id FROM drawn WHERE false").Want(t, 0).Stdout, "id,_error\n")
	testkit.Equal(t, "the first of endless rows", read("SELECT generate_series(1, 1e15::bigint) AS n", "--limit", "1").Want(t, 0).Stdout, "n,_error\n1,\n")
}

func TestAQueryThatDiesPublishesNothing(t *testing.T) {
	t.Parallel()
	db, js := rig.StartPostgres(t), natstest.Start(t)
	const password = "correct-horse"
	address := "postgres://volley:" + password + "@" + db.StartBouncer(t, password) + "/postgres"
	customers := func(mass int, filter string) string {
		return fmt.Sprintf(`SELECT n AS customer_id, 'Dream' AS island, 'male' AS sex, 30 + n %% 30 AS bill_length_mm, 17.5 AS bill_depth_mm,
			200 AS flipper_length_mm, %d AS body_mass_g FROM generate_series(1, 50000) n WHERE %s`, mass, filter)
	}
	dying := customers(6000, "n <> 30008 OR pg_terminate_backend(pg_backend_pid())")
	folder := t.TempDir()
	run := func(args ...string) rig.Outcome {
		command := rig.Worker(args...)
		command.Dir = folder
		outcome := rig.Run(t, command)
		testkit.Equal(t, "the password shows", strings.Contains(outcome.Stdout+outcome.Stderr, password), false)
		return outcome
	}
	job := func(sql string, flags ...string) rig.Outcome {
		return run(append([]string{
			"score", address, "--query", sql, "--model", penguinModel, "--select", "customer_id, prediction[1] AS churn",
			"--sink", db.URL + "&table=churn&key=customer_id", "--report", "report.html", "--log-level", "debug",
		}, flags...)...)
	}
	stored := func() []string {
		return db.Query(t, "SELECT count(*) || md5(string_agg(churn::text, '' ORDER BY customer_id)) FROM churn")
	}
	db.Query(t, "CREATE TABLE churn (customer_id int PRIMARY KEY, churn real)")
	job(customers(3000, "true")).Want(t, 0, "50000 scored")
	yesterday := stored()
	testkit.WantText(t, yesterday[0], "50000")

	job(dying).Want(t, 1, "the query of postgres: it has failed after ")
	job(customers(6000, "1 / (n - 30008) < 9")).Want(t, 1, "division by zero")
	job(customers(6000, "true"), "--baseline", address, "--baseline-query", dying).Want(t, 1, "--baseline: ")
	job(customers(6000, "true"), "--baseline", address, "--baseline-query", customers(3000, "n < 999")).Want(t, 3, `drift in "body_mass_g"`)
	testkit.Equal(t, "the table", stored(), yesterday)
	left, err := os.ReadDir(folder)
	testkit.Must(t, err)
	testkit.Equal(t, "files besides the report", len(left), 1)
	testkit.Equal(t, "the password shows", strings.Contains(string(testkit.ReadFile(t, folder+"/report.html")), password), false)

	testkit.WantText(t, run("check", address, "--query", dying, "--model", penguinModel).Want(t, 0).Stdout, `"body_mass_g"`, "int32")
	rig.StartRun(t, "--model", penguinModel, "--nats", js.URL)
	send := []string{"send", address, "--subject", "volley.penguins.in", "--nats", js.URL, "--query"}
	run(append(send, dying)...).Want(t, 1, "it has failed after ")
	run("score", address, "--query", dying, "--nats", js.URL, "--name", "penguins").Want(t, 1, "it has failed after ")
	testkit.Equal(t, "messages", js.Covering("volley.penguins.in").CachedInfo().State.Msgs, 0)
	run(append(send, customers(3000, "true"))...).Want(t, 0, "sent 50,000 rows")
}

//go:build real

package real

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// andOrder ends a table with the columns that a stream needs.
const andOrder = ", _source_time timestamptz, _source_sequence bigint, _source_row bigint)"

func TestARowThatPostgresRefusesBlocksNoOther(t *testing.T) {
	t.Parallel()
	js, model, server := natstest.Start(t), rig.StartFaultyModel(t), rig.StartPostgres(t)
	server.Query(t, "CREATE TABLE scores (id int PRIMARY KEY, y smallint CHECK (y <> 6)"+andOrder)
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

// postgresRun is a worker that stores into the table scores, by id.
type postgresRun struct {
	*rig.Postgres
	t  *testing.T
	js natstest.Client
}

func startOnPostgres(t *testing.T, statements ...string) postgresRun {
	p := postgresRun{rig.StartPostgres(t), t, natstest.Start(t)}
	for _, statement := range statements {
		p.Query(t, statement)
	}
	return p
}

func (p postgresRun) worker(model, url string, more ...string) *rig.Process {
	return rig.StartRun(p.t, append(more, "--model", model, "--nats", p.js.URL, "--sink", url+"&table=scores&key=id")...)
}

func (p postgresRun) store(xs ...int) {
	p.js.Send("volley.m.in", rig.Numbers(p.t, xs...))
	p.js.AwaitAcks("m")
}

func (p postgresRun) want(column string, values ...string) {
	p.t.Helper()
	testkit.Equal(p.t, column, p.Query(p.t, "SELECT "+column+"::text FROM scores ORDER BY id"), values)
}

func TestAnAlteredColumnGetsValuesOfItsNewType(t *testing.T) {
	t.Parallel()
	p := startOnPostgres(t, "CREATE TABLE scores (id bigint PRIMARY KEY, y real"+andOrder)
	p.worker(rig.StartFaultyModel(t).Ref, p.URL)
	p.store(1)
	p.Query(t, "ALTER TABLE scores ALTER y TYPE bigint")
	// Twice this has more digits than a real.
	p.store(123456789)
	p.want("y", "2", "246913578")
}

func TestARowThatAPolicyOrATriggerRefusesBlocksNoOther(t *testing.T) {
	t.Parallel()
	p := startOnPostgres(t,
		"CREATE TABLE scores (id int PRIMARY KEY, y int"+andOrder, "CREATE USER writer", "GRANT ALL ON scores TO writer",
		"ALTER TABLE scores ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON scores USING (true) WITH CHECK (id <> 2)",
		`CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.id = 4 THEN RAISE 'sounds like an outage' USING ERRCODE = 'disk_full'; END IF;
			IF NEW.id = 6 THEN RAISE 'sounds like a fault' USING ERRCODE = 'undefined_table'; END IF;
			RETURN NEW; END $$`,
		"CREATE TRIGGER picky BEFORE INSERT ON scores FOR EACH ROW EXECUTE FUNCTION picky()")
	p.worker(rig.StartFaultyModel(t).Ref, strings.Replace(p.URL, "volley@", "writer@", 1))
	p.store(1, 2, 3, 4, 5, 6, 7)
	p.want("id", "1", "3", "5", "7")
	testkit.ReadStream(t, p.js.All("volley.m.dead")[0].Data()).Want(t, "id", "2|4|6")
}

func TestARightThatIsRevokedFailsNoRow(t *testing.T) {
	t.Parallel()
	p := startOnPostgres(t, "CREATE TABLE scores (id int PRIMARY KEY, y int"+andOrder, "CREATE USER writer", "GRANT ALL ON scores TO writer")
	worker := p.worker(rig.StartFaultyModel(t).Ref, strings.Replace(p.URL, "volley@", "writer@", 1))
	p.Query(t, "REVOKE INSERT ON scores FROM writer")
	p.js.Send("volley.m.in", rig.Numbers(t, 1, 2))
	worker.Await(t, "permission denied")
	p.Query(t, "GRANT ALL ON scores TO writer")
	p.js.AwaitAcks("m")
	p.want("id", "1", "2")
	testkit.Equal(t, "dead letters", p.js.Count("volley.m.dead"), 0)
}

func TestASilentConnectionToPostgresIsReplaced(t *testing.T) {
	t.Parallel()
	p := startOnPostgres(t)
	proxy := testkit.StartProxy(t, p.Address)
	worker := p.worker(rig.StartFaultyModel(t).Ref, strings.Replace(p.URL, p.Address, proxy.Address, 1))
	p.store(1)
	proxy.Silence()
	p.store(2)
	p.want("y", "2", "4")
	testkit.WantText(t, worker.Log.String(), "did not answer within 15s")
}

func TestBehindPgBouncerAWrongPasswordIsNoOutage(t *testing.T) {
	t.Parallel()
	p, model := startOnPostgres(t), rig.StartFaultyModel(t)
	address := p.StartBouncer(t, "right")
	url := func(password string) string {
		return "postgres://volley:" + password + "@" + address + "/postgres?sslmode=disable"
	}
	rig.Run(t, rig.Worker("run", "--model", model.Ref, "--nats", p.js.URL, "--sink", url("wrong")+"&table=scores")).Want(t, 1, "authentication failed")
	p.worker(model.Ref, url("right"))
	p.store(1, 2)
	p.want("y", "2", "4")
}

func TestAVersionWhoseResultsDoNotFitTheTableDoesNotTakeOver(t *testing.T) {
	t.Parallel()
	p, folder := startOnPostgres(t, "CREATE TABLE scores (id int PRIMARY KEY, prediction real CHECK (prediction < 2)"+andOrder), filepath.Join(t.TempDir(), "m")
	rig.PutConstantModel(t, folder, "x", 1)
	worker := p.worker(folder, p.URL, "--keep", "id")
	p.store(1)
	rig.PutConstantModel(t, folder, "id", 2)
	worker.Await(t, "version 2: its results cannot be stored.*check constraint")
	p.store(2)
	p.want("prediction", "1", "1")
	p.Query(t, "ALTER TABLE scores DROP CONSTRAINT scores_prediction_check")
	worker.Until(t, "version 2 serves", func() bool {
		p.store(3)
		return p.Query(t, "SELECT prediction::text FROM scores WHERE id = 3")[0] == "2"
	})
}

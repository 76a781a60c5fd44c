package release

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// site is a folder with an embedded broker's store and a Parquet sink's files.
type site struct {
	t      *testing.T
	worker binary
	folder string
}

// serve runs a worker on the site's store while work runs.
func (s site) serve(flags []string, work func(natstest.Client)) {
	address := rig.FreeAddress(s.t)
	flags = append(flags, "--model", penguinModel, "--keep", "id",
		"--broker-listen", address, "--broker-store", filepath.Join(s.folder, "store"))
	process := s.worker.startRun(s.t, flags...)
	js := natstest.Connect(s.t, address)
	work(js)
	js.Conn().Close()
	process.Terminate(s.t)
}

const bucketSink = "kv:scores?key=id"

func (s site) everySink() []string {
	files := "parquet:" + filepath.Join(s.folder, "scores") + "?roll_age=10ms"
	return []string{"--output", "volley.penguins.out", "--sink", bucketSink, "--sink", files}
}

func (s site) send(js natstest.Client, name, file string) {
	s.worker.succeed(s.t, "send", file, "--subject", "volley."+name+".in", "--rows", "5", "--nats", js.URL)
}

// fill leaves 20 penguins scored and 20 waiting, two dead letters, and for the
// pipeline "late" some rows that are older than those in the bucket.
func (s site) fill() {
	idle := []string{"--name", "idle"}
	s.serve(idle, func(js natstest.Client) { s.send(js, "late", somePenguins(s.t, 1, 5, "Torgersen", "Biscoe")) })
	s.serve(s.everySink(), func(js natstest.Client) {
		s.send(js, "penguins", somePenguins(s.t, 1, 20))
		s.send(js, "penguins", somePenguins(s.t, 300, 300, "Dream", "Atlantis"))
		js.Send("volley.penguins.in", []byte("not Arrow"))
		js.AwaitAcks("penguins")
	})
	s.serve(idle, func(js natstest.Client) { s.send(js, "penguins", somePenguins(s.t, 21, 40)) })
}

func storedSite(t *testing.T, release string) site {
	folder := stored(t, release, "stream", func(folder string) { site{t, theRelease(t), folder}.fill() })
	return site{t, today(), folder}
}

func bucketLines(t *testing.T, js natstest.Client) string {
	bucket, err := js.KeyValue(t.Context(), "scores")
	testkit.Must(t, err)
	keys, err := bucket.Keys(t.Context())
	testkit.Must(t, err)
	var lines strings.Builder
	for _, key := range keys {
		entry, err := bucket.Get(t.Context(), key)
		testkit.Must(t, err)
		testkit.WantText(t, string(entry.Value()), fmt.Sprintf(`"id":%q`, key))
		fmt.Fprintf(&lines, "%s\n", entry.Value())
	}
	return lines.String()
}

func TestStreamsAndSinksAreTakenUp(t *testing.T) { inEachRelease(t, streamsAndSinksAreTakenUp) }

func streamsAndSinksAreTakenUp(t *testing.T, release string) {
	s := storedSite(t, release)

	s.serve([]string{"--name", "late", "--sink", bucketSink}, func(js natstest.Client) {
		js.AwaitAcks("late")
		t.Log("older rows overwrite none of the release's in the bucket")
		wantPenguins(t, bucketLines(t, js), 20)
	})

	s.serve(s.everySink(), func(js natstest.Client) {
		js.AwaitAcks("penguins")
		t.Log("the waiting input is scored, and none twice")
		testkit.Equal(t, "results", js.Count("volley.penguins.out"), 9)
		wantPenguins(t, s.worker.succeed(t, "tail", "volley.penguins.out", "--rows", "41", "--nats", js.URL), 40)
		wantPenguins(t, bucketLines(t, js), 40)

		t.Log("the dead letters are listed and replayed")
		letters := []string{"--name", "penguins", "--nats", js.URL}
		listed := s.worker.succeed(t, append(letters, "dead-letters", "list")...)
		testkit.WantText(t, listed, `"Atlantis" is not one of`, `{"id":"300"`, "9 unreadable bytes")
		js.Covering("again")
		s.worker.succeed(t, append(letters, "dead-letters", "replay", "--error", "Atlantis", "--to", "again")...)
		testkit.ReadStream(t, js.All("again")[0].Data()).Want(t, "island", "Atlantis")
	})

	t.Log("old and new files have one schema, and together all rows")
	files, err := filepath.Glob(filepath.Join(s.folder, "scores", "*.parquet"))
	testkit.Must(t, err)
	var lines string
	for _, file := range files {
		schema, rows := testkit.ReadParquet(t, file)
		first, _ := testkit.ReadParquet(t, files[0])
		testkit.Equal(t, "schema", schema.String(), first.String())
		lines += rows
	}
	wantPenguins(t, lines, 40)
}

//go:build real

package real

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// repeats is what a result that is delivered again does to a destination.
type repeats int

const (
	dropped repeats = iota
	newestWins
	storedAgain
)

type destination struct {
	flags, env []string
	repeats    repeats
	stdout     *gatedOutput
	// lines has all that is stored, as JSON Lines.
	lines    func() string
	down, up func()
}

var destinations = map[string]func(*testing.T, natstest.Client) destination{
	"JetStream": func(t *testing.T, js natstest.Client) destination {
		d := destination{flags: []string{"--output", "results"}, repeats: dropped}
		d.down, d.up = refuseWrites(t, js, "results")
		d.lines = func() string {
			rows := 0
			for _, msg := range js.All("results") {
				if msg.Data()[0] == '{' {
					rows += bytes.Count(bytes.TrimSpace(msg.Data()), []byte("\n")) + 1
				} else {
					rows += testkit.ReadStream(t, msg.Data()).Rows
				}
			}
			if rows == 0 {
				return ""
			}
			return rig.Succeed(t, "tail", "results", "--rows", strconv.Itoa(rows), "--nats", js.URL)
		}
		return d
	},
	"key-value": func(t *testing.T, js natstest.Client) destination {
		d := destination{flags: []string{"--sink", "kv:scores?key=key"}, repeats: newestWins}
		d.down, d.up = refuseWrites(t, js, "$KV.scores.>")
		d.lines = func() (lines string) {
			bucket, err := js.KeyValue(t.Context(), "scores")
			testkit.Must(t, err)
			keys, _ := bucket.Keys(t.Context())
			for _, key := range keys {
				entry, err := bucket.Get(t.Context(), key)
				testkit.Must(t, err)
				lines += string(entry.Value()) + "\n"
			}
			return lines
		}
		return d
	},
	"PostgreSQL": func(t *testing.T, _ natstest.Client) destination {
		server := rig.StartPostgres(t)
		return destination{
			flags: []string{"--sink", server.URL + "&key=key&table=odd%22%3B+table"}, repeats: newestWins,
			down: server.Crash, up: func() { server.Restart(t) },
			lines: func() string {
				if len(server.Query(t, `SELECT relname::text FROM pg_class WHERE relname = 'odd"; table'`)) == 0 {
					return ""
				}
				return strings.Join(server.Query(t, `SELECT row_to_json(t)::text FROM "odd""; table" t`), "\n")
			},
		}
	},
	"Parquet": func(t *testing.T, _ natstest.Client) destination {
		folder := filepath.Join(t.TempDir(), "scores")
		return destination{
			flags: []string{"--sink", "parquet:" + folder + "?roll_age=50ms"}, repeats: dropped,
			down: func() {
				testkit.Must(t, errors.Join(os.Rename(folder, folder+"-away"), os.WriteFile(folder, nil, 0o600)))
			},
			up:    func() { testkit.Must(t, errors.Join(os.Remove(folder), os.CopyFS(folder, os.DirFS(folder+"-away")))) },
			lines: func() string { return readParquet(t, folder) },
		}
	},
	"Parquet in S3": func(t *testing.T, _ natstest.Client) destination {
		server := rig.StartS3(t)
		return destination{
			flags: []string{"--sink", "parquet:s3://bucket/scores?roll_age=50ms"}, env: server.Env, repeats: dropped,
			down: func() { server.Kill() }, up: func() { server.Restart(t) },
			lines: func() string { return readParquet(t, server.Download(t, "scores/")) },
		}
	},
	"stdout": func(*testing.T, natstest.Client) destination {
		out := &gatedOutput{}
		return destination{flags: []string{"--sink", "stdout"}, repeats: storedAgain, stdout: out, lines: out.String, down: out.gate.Lock, up: out.gate.Unlock}
	},
}

func readParquet(t *testing.T, folder string) string {
	return rig.Python(t, filepath.Join("py", "read_parquet.py"), folder)
}

// gatedOutput is a reader of standard output that can stop reading.
type gatedOutput struct {
	testkit.Buffer
	gate sync.Mutex
}

func (g *gatedOutput) Write(p []byte) (int, error) {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.Buffer.Write(p)
}

// refuseWrites moves a stream off its subject, and back.
func refuseWrites(t *testing.T, js natstest.Client, subject string) (down, up func()) {
	var config jetstream.StreamConfig
	listenOn := func(subject string) {
		config.Subjects = []string{subject}
		_, err := js.UpdateStream(t.Context(), config)
		testkit.Must(t, err)
	}
	return func() { config = js.Covering(subject).CachedInfo().Config; listenOn("elsewhere") }, func() { listenOn(subject) }
}

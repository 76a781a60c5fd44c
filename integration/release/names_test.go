package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestEveryReleasedNameRemains(t *testing.T) {
	t.Parallel()
	path := filepath.Join("testdata", released, "names.txt")
	if *record {
		found := namesOf(t, theRelease(t), rig.Tool(t, "release/source"))
		text := strings.Join(slices.Sorted(maps.Keys(found)), "\n") + "\n"
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	found := namesOf(t, today(), rig.Path())
	for line := range strings.Lines(string(testkit.ReadFile(t, path))) {
		if name := strings.TrimSpace(line); !found[name] {
			t.Errorf("%s had this, and programs may rely on it: %s", released, name)
		}
	}
}

// names is a set of lines, each a kind of name and the name.
type names map[string]bool

func (n names) add(words ...string) { n[strings.Join(words, " ")] = true }

// namesOf finds all that a worker shows to other programs, by running it.
func namesOf(t *testing.T, worker binary, source string) names {
	n := names{}
	n.addCommand(t, worker)
	n.addConfigKeys(t, source)
	n.addThoseOfAStream(t, worker)
	n.addThoseOfAJob(t, worker)
	return n
}

var (
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	metricLine  = regexp.MustCompile(`(?m)^((?:volley|messaging)_\w+)\{(.*)\}`)
	metricLabel = regexp.MustCompile(`\w+="[^"]*"`)
)

func (n names) addCommand(t *testing.T, worker binary, words ...string) {
	command := strings.Join(append([]string{"command worker"}, words...), " ")
	n.add(command)
	help := worker.succeed(t, append(slices.Clip(words), "--help")...)
	_, flags, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		n.add(command, match[2])
		if match[1] != "" {
			n.add(command, match[1])
		}
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			n.addCommand(t, worker, append(slices.Clip(words), strings.Fields(line)[0])...)
		}
	}
}

// addConfigKeys reads the schema, which another test keeps equal to the settings.
func (n names) addConfigKeys(t *testing.T, source string) {
	var top schema
	testkit.Must(t, json.Unmarshal(testkit.ReadFile(t, filepath.Join(source, "deploy", "volley.schema.json")), &top))
	for place, properties := range map[string]map[string]schema{
		"":           top.Properties,
		"pipelines.": top.Properties["pipelines"].Items.Properties,
		"inputs.":    top.Definitions.Inputs.AdditionalProperties.Properties,
	} {
		for key, property := range properties {
			n.add("key", place+key)
			for _, choice := range property.Enum {
				n.add("key", place+key, choice)
			}
		}
	}
}

type schema struct {
	Enum        []string
	Properties  map[string]schema
	Items       *schema
	Definitions struct {
		Inputs struct{ AdditionalProperties *schema }
	}
}

func (n names) addThoseOfAStream(t *testing.T, worker binary) {
	// So small a limit has results and dead letters go in parts.
	const limit = 8192
	js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: limit}).ClientURL())
	model := rig.StartFaultyModel(t)
	process := worker.startRun(t, "--model", model.Ref, "--nats", js.URL, "--listen", ":0", "--pprof",
		"--output", "volley.m.out", "--sink", "stdout")
	js.Send("volley.m.in", rig.Numbers(t, 1, -2), rig.Numbers(t, make([]int, 480)...), bytes.Repeat([]byte("?"), limit))
	js.AwaitAcks("m")

	for _, subject := range []string{"volley.m.out", "volley.m.dead"} {
		for _, msg := range js.All(subject) {
			for key := range msg.Headers() {
				n.add("header", subject, key)
			}
		}
	}
	n.addJSONKeys(t, "column", worker.succeed(t, "tail", "volley.m.out", "--rows", "1", "--nats", js.URL))
	n.addJSONKeys(t, "sink column", process.Await(t, `(?m)^\{"id".*$`))
	n.addJSONKeys(t, "status", worker.succeed(t, "status", "--json", "--nats", js.URL))
	n.addJSONKeys(t, "letter", worker.succeed(t, "dead-letters", "list", "--json", "--nats", js.URL))

	url := process.Await(t, `http://127\.0\.0\.1:\d+`)
	for _, route := range []string{"/healthz", "/readyz", "/metrics", "/debug/pprof/"} {
		if status, _ := rig.Get(url + route); status == http.StatusOK {
			n.add("route", route)
		}
	}
	_, metrics := rig.Get(url + "/metrics")
	for _, match := range metricLine.FindAllStringSubmatch(metrics, -1) {
		for _, label := range metricLabel.FindAllString(match[2], -1) {
			if !strings.HasPrefix(label, "le=") {
				n.add("metric", match[1], label)
			}
		}
	}
}

func (n names) addThoseOfAJob(t *testing.T, worker binary) {
	input := somePenguins(t, 1, 10, "2,Adelie,Torgersen", "2,Adelie,Atlantis")
	output := filepath.Join(t.TempDir(), "out.jsonl")
	summary := worker.succeed(t, "score", input, "--model", penguinModel, "-o", output, "--json", "--max-failed", "1")
	n.addJSONKeys(t, "summary", summary)
	n.addJSONKeys(t, "job column", string(testkit.ReadFile(t, output)))
}

func (n names) addJSONKeys(t *testing.T, kind, lines string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				n.add(kind, path+key)
				walk(fmt.Sprint(path, key, "."), inner)
			}
		case []any:
			for _, item := range value {
				walk(path, item)
			}
		}
	}
	for line := range strings.Lines(lines) {
		var value any
		testkit.Must(t, json.Unmarshal([]byte(line), &value))
		walk("", value)
	}
}

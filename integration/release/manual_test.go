//go:build real

package release

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func releasedFile(t *testing.T, path string) string { return rig.Tool(t, "release/source/"+path) }

// upgraded has today's source and worker, the release's examples, and the step that the changelog asks for.
func upgraded(t *testing.T) *rig.Page {
	page := rig.NewPage(t, rig.Tool(t, "python/bin"), rig.Tool(t, "bin"))
	examples := filepath.Join(page.Folder, "examples")
	testkit.Must(t, errors.Join(os.Remove(examples), os.CopyFS(examples, os.DirFS(releasedFile(t, "examples")))))
	page.Env = append(page.Env, "VOLLEY_ABSENT=null")
	page.Addresses = []string{"127.0.0.1:9464", "127.0.0.1:0"}
	return page
}

// withNoServer are the pages whose commands need only Go and Python.
var withNoServer = []string{
	"offline.md", "files.md", "streaming.md", "models.md", "nulls.md", "sinks.md", "messages.md", "delivery.md",
	"operations.md", "type-table.md", "json.md", "rollout.md", "python.md",
}

// lastBit is by how much the engine's linear models may differ from Python's, as the changelog says.
var lastBit = regexp.MustCompile(`difference is [\d.]+e-1[56]\.`)

func TestTheReleasesPagesStillShowWhatTheirCommandsPrint(t *testing.T) {
	t.Parallel()
	for _, name := range withNoServer {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page := releasedFile(t, "docs/"+name)
			rig.WantOutputOf(t, page, lastBit.ReplaceAllString(upgraded(t).Run(page), "difference is 0."))
		})
	}
}

func TestTheReleasesREADMEWorks(t *testing.T) {
	t.Parallel()
	readme, page := releasedFile(t, "README.md"), upgraded(t)
	testkit.WantText(t, page.RunSection(readme, "Volley"), "demo: 344 rows scored", "344 rows in: 344 scored")
	testkit.WantText(t, page.RunSection(readme, "A JSON stream"), `{"id":7,"prediction":[0.95291305,0.014319626,0.03276735]`)
}

// Other tests run today's pages beside their servers, so it is enough that these have kept the release's commands.
func TestTheReleasesOtherCommandsAreAmongTodays(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(releasedFile(t, "docs"), "*.md"))
	testkit.Must(t, err)
	for _, page := range pages {
		name := filepath.Base(page)
		if slices.Contains(withNoServer, name) || !strings.Contains(string(testkit.ReadFile(t, page)), "```sh") {
			continue
		}
		todays := strings.Join(rig.Blocks(t, "docs/"+name, "sh"), "")
		todays = strings.NewReplacer(" --absent null", "", " --max-failed 2", "", " --max-length 256", "").Replace(todays)
		for _, block := range rig.Blocks(t, page, "sh") {
			if !strings.Contains(todays, block) {
				t.Errorf("%s no longer has these commands, so run them here:\n%s", name, block)
			}
		}
	}
}

func TestTheReleasesGoProgramRuns(t *testing.T) {
	t.Parallel()
	js, page, manual := natstest.Start(t), upgraded(t), releasedFile(t, "docs/go.md")
	page.Addresses = []string{"nats://127.0.0.1:4222", js.URL}
	page.Env = append(page.Env, "VOLLEY_NATS="+js.URL)
	rig.WantOutputOf(t, manual, page.Run(manual))
}

func TestTheReleasesGoExamplesPass(t *testing.T) {
	t.Parallel()
	// That of arrowcodec is missing, as the changelog says.
	packages := []string{
		"./model", "./batcher", "./backend", "./client", "./pipeline",
		"./sinks", "./sinks/jsonl", "./sinks/keyvalue", "./sinks/parquet", "./sinks/postgres",
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, name := range packages {
		overlay.Replace[rig.Path(name, "example_test.go")] = releasedFile(t, name+"/example_test.go")
	}
	text, err := json.Marshal(overlay)
	testkit.Must(t, err)
	args := []string{"test", "-v", "-run", "^Example", "-overlay", testkit.WriteFile(t, "overlay.json", string(text))}
	command := rig.Command("go", append(args, packages...)...)
	command.Dir = rig.Path()
	testkit.WantText(t, rig.Run(t, command).Want(t, 0).Stdout, "--- PASS: Example")
}

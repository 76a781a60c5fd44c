package integration

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func blocks(t *testing.T, page, language string) (texts []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(testkit.ReadFile(t, rig.Path(page))), -1) {
		texts = append(texts, match[1])
	}
	testkit.Equal(t, "there are blocks", len(texts) > 0, true)
	return texts
}

// checkout stands in for a clone, so that the commands' files land elsewhere.
func checkout(t *testing.T) string {
	folder := t.TempDir()
	entries, err := os.ReadDir(rig.Path())
	testkit.Must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && name != "volley-data" || strings.HasPrefix(name, "go.") {
			testkit.Must(t, os.Symlink(rig.Path(name), filepath.Join(folder, name)))
		}
	}
	return folder
}

func TestTheCommandsOfTheFirstPagesWork(t *testing.T) {
	t.Parallel()
	for page, want := range map[string][]string{
		"README.md":         {"demo: 344 rows scored", `"prediction":[0.9`, "344 scored"},
		"docs/streaming.md": {`"prediction":[0.9`, "nightly: 344 rows scored"},
		"docs/offline.md":   {`"scored":344`},
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			folder, address, output := checkout(t), rig.FreeAddress(t), ""
			env := []string{"PATH=" + rig.Shared + ":" + os.Getenv("PATH"), "VOLLEY_BROKER_LISTEN=" + address, "GOFLAGS=-buildvcs=false"}
			for line := range strings.Lines(strings.Join(blocks(t, page, "sh"), "")) {
				line, inBackground := strings.CutSuffix(line, " &\n")
				command := rig.Command("sh", "-c", line)
				if command.Dir, command.Env = folder, append(command.Env, env...); inBackground {
					rig.Start(t, command).Await(t, `"scoring"`)
					env = append(env, "VOLLEY_NATS="+address)
					continue
				}
				outcome := rig.Run(t, command).Want(t, 0)
				output += outcome.Stdout + outcome.Stderr
			}
			testkit.WantText(t, output, want...)
		})
	}
}

func TestTheManualsConfigLoads(t *testing.T) {
	t.Parallel()
	command := rig.Worker("check", penguins, "--nats", "", "--config", testkit.WriteFile(t, "volley.yaml", blocks(t, "docs/configuration.md", "yaml")[0]))
	command.Dir = rig.Path()
	testkit.WantText(t, rig.Run(t, command).Want(t, 0).Stdout, "reject")
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"score", "run", "check", "send", "tail", "status", "dead-letters list", "dead-letters replay", "version"} {
		testkit.WantText(t, rig.Succeed(t, append(strings.Fields(command), "--help")...), "Examples:\n  worker "+command)
	}
	testkit.WantText(t, rig.Succeed(t, "version"), "volley ", "format 1")
	testkit.WantText(t, rig.Succeed(t, "completion", "bash"), "complete ")
}

func TestTheArchitectureNamesEveryPackage(t *testing.T) {
	t.Parallel()
	page := string(testkit.ReadFile(t, rig.Path("docs", "architecture.md")))
	list := rig.Command("go", "list", "-tags", "real", "./...")
	list.Dir = rig.Path()
	for _, name := range strings.Fields(rig.Run(t, list).Want(t, 0).Stdout) {
		if !strings.Contains(page, path.Base(name)+"`") {
			t.Errorf("it lacks %s", name)
		}
	}
}

package integration

import (
	"path"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

func TestTheCommandsOfTheFirstPagesWork(t *testing.T) {
	t.Parallel()
	for page, want := range map[string][]string{
		"README.md":         {"demo: 344 rows scored", `"prediction":[0.9`, "344 scored"},
		"docs/streaming.md": {`"prediction":[0.9`, "nightly: 344 rows scored"},
		"docs/offline.md":   {`"scored":344`},
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			testkit.WantText(t, rig.RunPage(t, page), want...)
		})
	}
}

func TestTheManualsConfigLoads(t *testing.T) {
	t.Parallel()
	command := rig.Worker("check", penguins, "--nats", "", "--config", testkit.WriteFile(t, "volley.yaml", rig.Blocks(t, "docs/configuration.md", "yaml")[0]))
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

func TestHelpStartsWithAFewFlagsAndGroupsTheRest(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"score", "run", "check"} {
		_, flags, _ := strings.Cut(rig.Succeed(t, command, "--help"), "\nFlags:\n")
		testkit.Equal(t, "the first flag", strings.Fields(flags)[0], "--model")
		testkit.WantText(t, flags, "\nColumns and nulls:\n", "\nNATS:\n")
		for _, once := range []string{"--model REF", "--features COL", "--nats URL", "--config FILE"} {
			testkit.Equal(t, "how often it shows "+once, strings.Count(flags, once), 1)
		}
		for group := range strings.SplitSeq(flags, "\n\n") {
			if strings.Count(group, "\n") > 14 {
				t.Errorf("%s has too long a list:\n%s", command, group)
			}
		}
	}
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

package integration

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestTheFirstScreenOfTheREADMEWorks(t *testing.T) {
	t.Parallel()
	output := rig.NewPage(t).RunSection("README.md", "Volley")
	testkit.WantText(t, output, "demo: 344 rows scored", `"prediction":[0.9`, "344 scored")
}

func TestTheJSONStreamOfTheREADMEWorks(t *testing.T) {
	t.Parallel()
	testkit.WantText(t, rig.NewPage(t).RunSection("README.md", "A JSON stream"), `{"id":7,"prediction":[0.95291305,`)
}

func TestThePagesThatNeedOnlyGoShowWhatTheirCommandsPrint(t *testing.T) {
	t.Parallel()
	for _, page := range []string{
		"docs/offline.md", "docs/files.md", "docs/streaming.md", "docs/models.md", "docs/nulls.md", "docs/sinks.md",
		"docs/messages.md", "docs/delivery.md", "docs/operations.md", "docs/type-table.md", "docs/expressions.md", "docs/windows.md",
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			runner := rig.NewPage(t)
			runner.Addresses = []string{"127.0.0.1:9464", "127.0.0.1:0"}
			rig.WantOutputOf(t, page, runner.Run(page))
		})
	}
}

func TestThePageOnAngel(t *testing.T) {
	t.Parallel()
	page := rig.NewPage(t)
	page.Addresses = []string{"saved-model", "internal/backend/angel/testdata/fm/1"}
	// The independent computation in that folder's cases.json gives 0.354289.
	testkit.WantText(t, page.Run("docs/angel.md"), "\n7,0.35428")
}

func TestThePageOnGo(t *testing.T) {
	t.Parallel()
	js, page := natstest.Start(t), rig.NewPage(t)
	page.Addresses = []string{"nats://127.0.0.1:4222", js.URL}
	page.Env = append(page.Env, "VOLLEY_NATS="+js.URL)
	rig.WantOutputOf(t, "docs/go.md", page.Run("docs/go.md"))
}

func TestTheManualsConfigLoads(t *testing.T) {
	t.Parallel()
	page := rig.NewPage(t)
	config := rig.Blocks(t, "docs/configuration.md", "yaml")[0]
	page.Addresses = []string{"volley.yaml", testkit.WriteFile(t, "volley.yaml", config)}
	testkit.WantText(t, page.Run("docs/configuration.md"), "penguins: 344 rows scored", "strict: 342 rows scored")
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

func pages(t *testing.T) map[string]string {
	found, err := fs.Glob(os.DirFS(rig.Path()), "docs/*.md")
	testkit.Must(t, err)
	texts := map[string]string{}
	for _, page := range append(found, "README.md", "CONTRIBUTING.md", "CHANGELOG.md") {
		texts[page] = string(testkit.ReadFile(t, rig.Path(page)))
	}
	return texts
}

func TestSomeTestRunsEachPageThatHasCommands(t *testing.T) {
	t.Parallel()
	search := rig.Command("grep", "-rhE", "--include=*_test.go", `"(docs/[a-z-]+|README)\.md"`, rig.Path("integration"))
	named := rig.Run(t, search).Want(t, 0).Stdout
	for page, text := range pages(t) {
		// The one block of that page is the benchmarks' own command.
		isBenchmarks := path.Base(page) == "performance.md"
		if strings.Contains(text, "```sh") && !strings.Contains(named, `"`+page+`"`) && !isBenchmarks {
			t.Errorf("no test runs %s", page)
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	texts := pages(t)
	link := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	for page, text := range texts {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path.Join(path.Dir(page), cmp.Or(match[1], path.Base(page))), match[2]
			if _, err := os.Stat(rig.Path(target)); err != nil || anchor != "" && !slices.Contains(anchors(texts[target]), anchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}

func anchors(text string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
